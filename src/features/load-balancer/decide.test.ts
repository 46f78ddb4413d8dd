import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { loadBalancerSchema } from '../../model/config/load-balancer.ts';
import { configSchema } from '../../model/config/schema.ts';
import { iptablesChanges, SERVICE_GUARD } from '../floating/guard.ts';
import { chooseWishes, decide, type Terms } from './decide.ts';
import { portsOpenAt } from './host.ts';
import { type Plan, UNUSED } from './plan.ts';
import { CONDITION, type Wish, wishOf } from './services.ts';
import { agree, entryFor } from './settings.ts';
import type { Host } from './situation.ts';

function wish(key: string, more: Partial<Wish> = {}): Wish {
  const blank = { requested: undefined, servedBy: undefined, condition: undefined, local: false, addresses: [] };
  return { key, uid: key, resourceVersion: '1', created: '', ports: ['80/tcp'], ...blank, ...more };
}

function host(number: number, more: Partial<Host> = {}, busyPorts: string[] = []): Host {
  const address = `192.0.2.${number}`;
  const freePorts = ['80/tcp', '80/udp', '81/tcp'].filter((port) => !busyPorts.includes(port));
  const report = { networks: [`${address}/24`], routers: ['192.0.2.1'], busyPorts, freePorts, taken: [] };
  const fit = { ready: true, cordoned: false, excluded: false };
  return { name: `n${number}`, address, ...fit, report, hostPorts: new Map(), ...more };
}

interface Given {
  readonly hosts?: Host[];
  readonly before?: Plan;
  readonly endpoints?: string[];
  readonly terms?: Partial<Terms>;
}

function decided(addresses: string[], all: Wish[], given: Given = {}): { plan: Plan; got: Record<string, string> } {
  const { hosts = [host(11), host(12)], before = UNUSED } = given;
  const terms: Terms = {
    enabled: true,
    pool: { addresses, podRange: '10.244.0.0/16', serviceRange: '10.96.0.0/16' },
    reserved: { numbers: [22, 6443], nodePorts: [30_000, 32_767] },
    rival: undefined,
    ...given.terms,
  };
  const { wishes, aside } = chooseWishes(all, terms);
  const endpoints = new Map(all.map(({ key }) => [key, new Set(given.endpoints)]));
  const { plan, outcomes } = decide(terms, aside, { wishes, hosts, before, endpoints });
  return { plan, got: Object.fromEntries([...outcomes].map(([key, to]) => [key, to.addresses.join() || to.message])) };
}

describe('the pool as typed', () => {
  test.each([
    [['192.0.2.200-192.0.2.207']],
    [' 192.0.2.200 - 192.0.2.207 '],
    ['192.0.2.200–207,'],
    [['192.0.2.200/29']],
  ])('%j', (addresses) => {
    expect(loadBalancerSchema.parse({ addresses }).addresses).toEqual(['192.0.2.200-192.0.2.207']);
  });

  test.each([
    ['192.0.2.9-192.0.2.1', 'lower address first'],
    ['192.0.2.200/24', 'must start at its first address'],
    ['192.0.2.300', 'such as'],
    ['fd00::1', 'IPv4'],
    ['127.0.0.1', 'loopback'],
    ['10.0.0.0-11.0.0.0', 'at most'],
    [7, 'such as'],
  ])('%s is refused', (entry, why) => {
    expect(loadBalancerSchema.safeParse({ addresses: [entry] }).error?.message).toContain(why);
  });

  test("one server's IPVS mode is a veto, and its switch is none", () => {
    const isEnabled = (config: object): boolean =>
      agree({ 'server.a': entryFor(configSchema.parse(config)) ?? '' }, ['a', 'b']).enabled;
    expect(isEnabled({ programs: { 'kube-proxy': { config: { mode: 'ipvs' } } } })).toBe(false);
    expect(isEnabled({ loadBalancer: { enabled: false } })).toBe(true);
  });

  test('what the servers say adds up, whichever leads', () => {
    const entry = (...addresses: string[]): string => JSON.stringify({ enabled: true, addresses });
    const data = { 'server.a': entry('192.0.2.5'), 'server.b': entry('192.0.2.6'), 'server.gone': entry('192.0.2.7') };
    expect(agree(data, ['a', 'c'])).toEqual({ enabled: true, addresses: ['192.0.2.5'], ofApi: [], warnings: [] });
    expect(agree(data, ['a', 'b'])).toMatchObject({ addresses: { length: 2 }, warnings: { length: 1 } });
  });
});

describe('with a pool', () => {
  test("addresses that are not a Service's to have are skipped", () => {
    const pool = ['192.0.2.0-192.0.2.1', '192.0.2.11-192.0.2.13', '192.0.2.255', '10.96.0.9', '198.51.100.1'];
    expect(decided(pool, [wish('a'), wish('b')]).got).toEqual({
      a: '192.0.2.13',
      b: expect.stringContaining('other Services have every'),
    });
    expect(decided(['198.51.100.1'], [wish('a')]).got.a).toContain("198.51.100.1 is on no node's network");
  });

  test('a request comes before a free choice, and takes nothing away', () => {
    const asks = (key: string, last: number): Wish => wish(key, { requested: `192.0.2.${last}` });
    const all = [wish('a'), asks('b', 200), asks('c', 202), wish('d', { addresses: ['192.0.2.202'] }), asks('e', 9)];
    expect(decided(['192.0.2.200-192.0.2.202'], all).got).toEqual({
      a: '192.0.2.201',
      b: '192.0.2.200',
      c: expect.stringContaining('belongs to the Service d'),
      d: '192.0.2.202',
      e: expect.stringContaining('is not in loadBalancer.addresses'),
    });
  });

  test('no address is given twice, and a new leader that has heard from nobody changes nothing', () => {
    const address = fc.option(fc.integer({ min: 8, max: 20 }).map((last) => `192.0.2.${last}`));
    const property = fc.property(fc.array(fc.tuple(address, address), { maxLength: 10 }), (drawn) => {
      const pool = ['192.0.2.10-192.0.2.18'];
      const all = drawn.map(([has, asks], index) =>
        wish(`s${index}`, { addresses: has ? [has] : [], requested: asks ?? undefined }),
      );
      const { plan } = decided(pool, all);
      expect(plan.floating.filter((each) => /\.(8|9|11|12|19|20)$/.test(each.address))).toEqual([]);
      expect(new Set(plan.floating.map(({ service }) => service)).size).toBe(plan.floating.length);
      const served = all.map((each) => ({
        ...each,
        addresses: plan.floating.filter(({ service }) => service === each.key).map((one) => one.address),
      }));
      const hosts = [host(11, { report: undefined }), host(12, { report: undefined })];
      expect(decided(pool, served, { hosts, before: plan }).plan.floating).toEqual(plan.floating);
    });
    fc.assert(property, { seed: 1 });
  });

  test('the best nodes that there are become candidates, and new nodes push none out', () => {
    const candidates = (given: Given, local = false): string[] | undefined =>
      decided(['192.0.2.200'], [wish('a', { local })], given).plan.floating[0]?.candidates.toSorted();
    const unfit = [host(11, { cordoned: true }), host(12, { ready: false }), host(13, { excluded: true })];
    expect(candidates({ hosts: [...unfit, host(14)] })).toEqual(['n14']);
    expect(candidates({ hosts: unfit })).toEqual(['n11']);
    expect(candidates({ endpoints: ['n12'] }, true)).toEqual(['n12']);
    expect(candidates({ hosts: unfit, endpoints: ['n13'] }, true)).toEqual([]);
    const many = Array.from({ length: 30 }, (_, index) => host(20 + index));
    const before = decided(['192.0.2.200'], [wish('a')], { hosts: many.slice(0, 5) }).plan;
    expect(candidates({ hosts: many, before })).toEqual(['n20', 'n21', 'n22', 'n23', 'n24']);
  });
});

describe("with the nodes' own addresses", () => {
  test('no port of the cluster, or of another Service, is taken', () => {
    const on = (key: string, ...ports: string[]): Wish => wish(key, { ports });
    const all = [
      on('a', '80/tcp'),
      on('b', '80/tcp'),
      on('c', '80/udp'),
      on('d', '81/tcp', '22/tcp'),
      on('e', '31000/tcp'),
    ];
    expect(decided([], all, { before: { ...UNUSED, ports: { '80/tcp': 'b' } } }).got).toEqual({
      a: expect.stringContaining('the Service b has port 80/tcp'),
      b: '192.0.2.11,192.0.2.12',
      c: '192.0.2.11,192.0.2.12',
      d: expect.stringContaining('SSH'),
      e: expect.stringContaining('node ports'),
    });
  });

  test('a node on which the port is in use is left out', () => {
    const busy = [host(11, {}, ['80/tcp']), host(12, { hostPorts: new Map([['80/tcp', 'x/p']]) })];
    expect(decided([], [wish('a')], { hosts: [...busy, host(13)] }).got.a).toBe('192.0.2.13');
    expect(decided([], [wish('a')], { hosts: busy }).got.a).toMatch(/a program on n11 .* the pod x\/p on n12/);
  });

  test('a node that has not reported keeps what it has, and gets nothing new', () => {
    const given = { hosts: [host(11, { report: undefined })], before: { ...UNUSED, ports: { '80/tcp': 'a' } } };
    const addresses = ['192.0.2.11'];
    expect(decided([], [wish('a', { addresses })], given).got.a).toBe('192.0.2.11');
    expect(decided([], [wish('a', { addresses, ports: ['80/tcp', '81/tcp'] })], given).got.a).toContain('are asked');
  });

  test('only listeners that the address reaches count', () => {
    const line = (local: string, state = '0A'): string =>
      `  0: ${local} ${'0'.repeat(local.length - 5)}:0000 ${state} 0:0 00:0 0 0 0 7`;
    const locals = ['00000000:0016', '3500007F:0035', '0B0200C0:0050', '0C0200C0:0051', `${'0'.repeat(32)}:01BB`];
    const table = [...locals.map((each) => line(each)), line('00000000:0017', '07')].join('\n');
    expect(portsOpenAt('192.0.2.11', table, 'tcp')).toEqual(['22/tcp', '80/tcp', '443/tcp']);
  });
});

test.each([[[]], [['192.0.2.200']]])('with the pool %j, a Service that no node may serve is a warning', (pool) => {
  const hosts = [host(11, { excluded: true })];
  expect(decided(pool, [wish('a')], { hosts }).plan.warnings).toEqual([expect.stringContaining('excluded')]);
  expect(decided(pool, [wish('a', { local: true })]).plan.warnings).toEqual([]);
});

describe('beside another load balancer', () => {
  test('no further Service is taken, and none loses its address', () => {
    const all = [wish('new'), wish('old', { addresses: ['192.0.2.11'] })];
    const theirs = wish('theirs', { addresses: ['203.0.113.1'], servedBy: 'kube-vip' });
    for (const { plan, got } of [decided([], [...all, theirs]), decided([], all, { terms: { rival: 'MetalLB' } })]) {
      expect([plan.state, Object.keys(got)]).toEqual(['aside', ['old']]);
    }
  });

  test('an address is known by who wrote it', () => {
    const fieldsV1 = { 'f:status': { 'f:loadBalancer': { 'f:ingress': {} } } };
    const conditions = [{ type: CONDITION, status: 'True' as const }];
    const status = { conditions, loadBalancer: { ingress: [{ ip: '192.0.2.9' }] } };
    const by = (manager: string, spec = {}): Wish | undefined =>
      wishOf({ metadata: { name: 'a', managedFields: [{ manager, fieldsV1 }] }, spec, status });
    expect([by('holdfast')?.servedBy, by('other')?.servedBy]).toEqual([undefined, 'other']);
    expect(by('holdfast', { loadBalancerClass: 'x/y' })).toBeUndefined();
  });
});

test('packet rules that are in place are not written again, and go with the last address', () => {
  const guarded = [{ address: '192.0.2.200', ports: ['53/udp'] }];
  const listing = iptablesChanges(SERVICE_GUARD, guarded, []).map((line) =>
    line.replace(/^-I/, '-A').replace(/^:(\S+).*/, '-N $1'),
  );
  expect(iptablesChanges(SERVICE_GUARD, guarded, listing)).toEqual([]);
  expect(iptablesChanges(SERVICE_GUARD, [], listing).filter((line) => /^-[DX]/.test(line))).toHaveLength(4);
});

test("the API's address is skipped, whichever server names it, and a Service that had it gets another", () => {
  const { ofApi } = agree({ 'server.b': '{"enabled":true,"addresses":[],"api":"192.0.2.200"}' }, ['a', 'b']);
  const pool = {
    addresses: ['192.0.2.200-192.0.2.201'],
    ofApi,
    podRange: '10.244.0.0/16',
    serviceRange: '10.96.0.0/16',
  };
  const wishes = [wish('a', { addresses: ['192.0.2.200'] }), wish('b', { requested: '192.0.2.200' })];
  expect(Object.values(decided([], wishes, { terms: { pool } }).got).toSorted()).toEqual([
    '192.0.2.201',
    'spec.loadBalancerIP is 192.0.2.200, which is api.virtualAddress',
  ]);
});

test('of 1,000 Services, 256 get a floating address', () => {
  const wide = host(11);
  const hosts = [{ ...wide, report: wide.report && { ...wide.report, networks: ['192.0.2.11/16'] } }];
  const wishes = Array.from({ length: 1000 }, (_, index) => wish(`s${index}`));
  const { got } = decided(['192.0.8.0/21'], wishes, { hosts });
  expect(Object.values(got).filter((each) => /^192\.0\.[\d.]+$/.test(each))).toHaveLength(256);
});
