// What one server's own file switches off stays in the cluster until every server's file does.
import { expect, test } from 'vitest';
import { DROP_IN } from '../support/config.ts';
import { eventually, useLab } from '../support/scenario.ts';

const lab = useLab({ servers: 2 });
const NAMES = ['server1', 'server2'];
const enabled = false;
const OFF = { dns: { enabled }, storage: { enabled }, charts: { enabled }, networkPolicy: { enabled } };
const KEPT = ['daemonset.apps/coredns', 'local-path', 'helmcharts'];

interface Status {
  readonly leading: boolean;
  readonly addOns: { id: string; state: string }[];
  readonly problems: { id: string; message: string }[];
}

const objects = (): Promise<string> => lab.kubectl('get daemonsets,storageclasses,crds -n kube-system -o name');

async function statusOf(name: string): Promise<Status> {
  return JSON.parse((await lab.node(name).attempt('holdfast status --json')).stdout);
}

async function reload(name: string, config: object): Promise<void> {
  await lab.node(name).write(DROP_IN, JSON.stringify(config));
  await lab.node(name).run('holdfast config reload');
}

/** Waits until every server says that the parts are so, with this warning or none, and the objects match. */
function expectParts(state: 'on' | 'off', warning?: string): Promise<void> {
  return eventually(async () => {
    for (const name of NAMES) {
      const { addOns, problems } = await statusOf(name);
      const parts = ['dns', 'storage', 'charts', 'network-policy'].map((id) => addOns.find((each) => each.id === id));
      expect(parts, name).toMatchObject(parts.map(() => ({ state })));
      const { message } = problems.find(({ id }) => id === 'servers-differ') ?? {};
      expect(message, name).toEqual(warning && expect.stringContaining(warning));
    }
    const listed = await objects();
    expect(KEPT.filter((each) => listed.includes(each))).toEqual(state === 'on' ? KEPT : []);
  });
}

test("the leader's file alone takes nothing away, both files do, and the other's alone brings it back", async () => {
  await expectParts('on');
  const [leader = '', other = ''] = (await statusOf('server1')).leading ? NAMES : NAMES.toReversed();
  await reload(leader, OFF);
  await expectParts('on', `"dns.enabled: false" is set on ${leader}, but not on ${other}`);
  expect(await lab.node(leader).run('holdfast events')).not.toContain('no longer calls for');
  await reload(other, OFF);
  await expectParts('off');
  await lab.node(leader).run('systemctl restart holdfast');
  await expectParts('off');
  await reload(other, {});
  await expectParts('on', `is set on ${leader}, but not on ${other}`);
});
