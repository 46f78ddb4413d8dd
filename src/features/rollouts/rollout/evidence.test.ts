import { describe, expect, it } from 'vitest';
import { machine } from '../../../../test/support/updates/machines.ts';
import { NOTHING, type Rendered, render, renderLayers } from '../config/render.ts';
import { underNewConfig, withFix } from '../node/local-fix.ts';
import { UNTOUCHED } from '../node/state.ts';
import type { ConfigSpec } from '../resources/machine-config.ts';
import type { PoolSpec } from '../resources/pool.ts';
import { whyHeld } from './evidence.ts';
import { type NodeView, placeOf } from './machines.ts';
import { targetOf } from './undo.ts';

const files = (...given: string[]): ConfigSpec => ({
  files: given.map((each) => each.split('=')).map(([path = '', contents]) => ({ path, contents })),
});
const rendered = (host: ConfigSpec, versions = {}): Rendered => renderLayers('worker', [host], versions);

describe('a node whose objects are new', () => {
  const held = (present: Rendered | undefined, target: ConfigSpec, manages?: string[]): string | undefined =>
    whyHeld(machine('a', { status: { manages } }).record, present, rendered(target))?.reason;

  it('is held only if it would lose something', () => {
    const present = rendered({ ...files('/a=1', '/b=1'), sysctls: { 'vm.a': 1, 'vm.b': 1 } });
    expect(held(present, { ...files('/a=2'), sysctls: { 'vm.a': 1 } })).toContain('it keeps /b, sysctl vm.b,');
    expect(held(present, { ...files('/a=2', '/b=2', '/c=2'), sysctls: present.host.sysctls })).toBeUndefined();
    expect(held(NOTHING, {})).toBeUndefined();
  });

  it('is taken at its word if its config has gone too, and held if it says nothing', () => {
    expect(held(undefined, files('/a=1'), ['/a'])).toBeUndefined();
    expect(held(undefined, {}, ['/a'])).toContain('it keeps /a');
    expect(held(undefined, files('/a=1'))).toContain('what old gave it');
  });
});

it.each<[string, Partial<NodeView> | undefined, string]>([
  ['has had the label taken off', { uid: '1', labels: { 'node-role.kubernetes.io/worker': '' } }, 'worker'],
  ['is missing', undefined, 'gpu'],
  ['has no labels', { uid: '1' }, 'gpu'],
  ['was made again without the label', { uid: '2', labels: { 'node-role.kubernetes.io/worker': '' } }, 'gpu'],
])('a worker of the pool gpu whose Node %s', (_, view, pool) => {
  const { node, record } = machine('a', { node: view ?? {}, spec: { pool: 'gpu', nodeUid: '1' } });
  const pools = [{ name: 'gpu', spec: { nodeSelector: { matchLabels: { gpu: '' } } } }];
  expect(placeOf('worker', view && node, record, pools).pool).toBe(pool);
});

describe('an undo', () => {
  const versions = { kubernetes: '1.33.4' };
  const renderOf = (spec: PoolSpec, host: ConfigSpec): Rendered =>
    render('worker', spec, [{ metadata: { name: 'a', labels: { 'holdfast.dev/role': 'worker' } }, spec: host }]);
  const [good, bad] = [renderOf({ versions }, files('/a=good')), renderOf({ versions }, files('/a=bad'))];
  const target = (change: PoolSpec, host: ConfigSpec, stored = [good, bad]): Promise<Rendered | undefined> => {
    const spec = { versions, undo: { to: good.name, insteadOf: bad.name }, ...change };
    return targetOf(spec, renderOf(spec, host), async (name) => stored.find((each) => each.name === name));
  };
  const upgrade = { versions: { kubernetes: '1.34.3' } };

  it('outlasts an upgrade, with the new versions, even if the undone config is gone', async () => {
    expect(await target({}, bad.host)).toEqual(good);
    expect(await target(upgrade, bad.host)).toEqual(renderOf(upgrade, good.host));
    expect(await target(upgrade, bad.host, [good])).toEqual(renderOf(upgrade, good.host));
  });

  it("outlasts an edit of the pool's rules", async () => {
    expect(await target({ disruption: [{ path: '/a' }] }, bad.host)).toEqual(good);
  });

  it('ends when a MachineConfig changes, if only in its rules', async () => {
    for (const host of [files('/a=mended'), { ...bad.host, disruption: [{ path: '/a' }] }]) {
      expect((await target({}, host))?.host).toEqual(host);
    }
  });

  it('gives no target if what it went back to is gone', async () => {
    expect(await target(upgrade, bad.host, [bad])).toBeUndefined();
  });
});

it('tells when a new config would cost a node its local fix', () => {
  const { target: applied, base } = withFix({ ...UNTOUCHED, applied: rendered(files('/a=1')) }, [files('/b=fix')]);
  const under = (config: Rendered) => underNewConfig({ ...UNTOUCHED, applied, base }, config);
  expect(under(rendered(files('/a=2'))).lost).toEqual(['/b']);
  expect(under(rendered(files('/a=2', '/b=other'))).lost).toEqual(['/b']);
  expect(under(rendered(files('/a=2', '/b=fix')))).toEqual({ target: rendered(files('/a=2', '/b=fix')), lost: [] });
  const versions = { kubernetes: '1.34.3' };
  expect(under(rendered(files('/a=1'), versions))).toMatchObject({
    target: { host: applied.host, versions },
    lost: [],
  });
});
