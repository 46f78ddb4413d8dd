// Runs in a lab node and stands in for many workers: each has its own address, node key and signed claim, and answers
// pings. Together they probe, and exchange state with, each real node as often as a cluster of that size would.
// Arguments: the file to write the members to, their number, the cluster's id, its key, and the real nodes' addresses.
import { writeFile } from 'node:fs/promises';
import { newKey, publicKeyOf } from '../../src/base/x509/keys.ts';
import { signClaim } from '../../src/features/gossip/cluster/claim.ts';
import { gossipEndpoint } from '../../src/features/gossip/cluster/presence.ts';
import { syncPeriod, timing } from '../../src/features/gossip/swim/settings.ts';
import { Transport } from '../../src/features/gossip/transport.ts';
import type { Alive } from '../../src/features/gossip/wire/messages.ts';
import { VERSIONS } from '../../src/features/gossip/wire/serf.ts';
import type { Listing, PushPull } from '../../src/features/gossip/wire/stream.ts';
import type { Member } from '../../src/runtime/members.ts';

const [output = '', count = '', clusterId = '', key = '', ...targets] = process.argv.slice(2);

const members: Member[] = [];
const crowd: Alive[] = [];
for (let index = 0; index < Number(count); index++) {
  const nodeKey = newKey();
  const member: Member = {
    name: `crowd-${index}`,
    role: 'worker',
    address: `198.18.${index >> 7}.${1 + (index & 127)}`,
    generation: 1,
    publicKey: publicKeyOf(nodeKey),
    podRange: `10.${65 + (index >> 8)}.${index & 255}.0/24`,
  };
  const meta = signClaim(clusterId, member, nodeKey);
  const endpoint = gossipEndpoint(member.address);
  members.push(member);
  crowd.push({ kind: 'alive', name: member.name, incarnation: 1, endpoint, meta, versions: VERSIONS.serf });
}

const state: PushPull = {
  kind: 'pushPull',
  join: false,
  listings: crowd.map((member): Listing => ({ member, state: 'alive' })),
};
const envelope = { label: clusterId, keys: [Buffer.from(key, 'base64')] };
const transport = new Transport(gossipEndpoint('0.0.0.0'), () => envelope);
await transport.listen();
transport.deliverTo({
  onPacket(messages, origin) {
    for (const message of messages) {
      if (message.kind === 'ping') {
        transport.send(origin, [{ kind: 'ack', sequence: message.sequence }]);
      }
    }
  },
  onRequest: (request) => (request.kind === 'ping' ? { kind: 'ack', sequence: request.sequence } : state),
});
for (const target of targets.map(gossipEndpoint)) {
  const exchange = (): void => transport.request(target, state, timing.streamTimeout, () => {});
  setInterval(() => transport.send(target, [{ kind: 'ping', name: '', sequence: 1 }]), timing.probeInterval);
  setInterval(exchange, syncPeriod(crowd.length));
  exchange();
}
await writeFile(output, JSON.stringify(members));
