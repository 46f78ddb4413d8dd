// Runs one piece of the network code inside the namespaces of a test, and prints its result.
import { removeHostsBlock, writeHostsBlock } from '../../../src/features/names/hosts.ts';
import { buildZone } from '../../../src/features/names/zone.ts';
import { removeLinks } from '../../../src/features/pod-network/links.ts';
import { ensurePodNetwork } from '../../../src/features/pod-network/network.ts';
import { removeRules } from '../../../src/features/pod-network/rules.ts';

const [action = '', path = '', json = '{}'] = process.argv.slice(2);
const hostsFile = { path, rescuePath: `${path}.rescue` };
const zone = buildZone('internal.test.k8s.local', [{ name: 'one', role: 'worker', address: '192.0.2.1' }], []);
const actions: Record<string, () => Promise<unknown>> = {
  ensure: () => ensurePodNetwork(JSON.parse(json), path, `${path}.link`),
  remove: () => removeLinks().then(removeRules),
  'write-hosts': () => writeHostsBlock(zone, hostsFile),
  'remove-hosts': () => removeHostsBlock(hostsFile),
};
console.log(JSON.stringify((await actions[action]?.()) ?? null));
