// Runs on a lab server. "enrol FILE" puts the file's members in the roster and makes their Nodes.
// "beat FILE SECONDS" changes each Node's status and Lease once in that time.
import { readFile } from 'node:fs/promises';
import { SECOND, sleep } from '../../src/base/time.ts';
import { nodeApi } from '../../src/runtime/clients.ts';
import type { Member } from '../../src/runtime/members.ts';
import { createNode, NODES } from '../../src/runtime/nodes.ts';
import { enrol } from '../../src/runtime/roster.ts';

const LEASES = '/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases';

const [verb, file = '', seconds] = process.argv.slice(2);
const members = JSON.parse(await readFile(file, 'utf8')) as Member[];
const api = nodeApi();
const start = Date.now();
const total = members.length;

async function work(): Promise<void> {
  for (let member = members.pop(); member; member = members.pop()) {
    if (verb === 'enrol') {
      await enrol(api, member);
      await createNode(api, { ...member, labels: {}, taints: [] });
    } else {
      await sleep(Math.max(0, start + (1 - members.length / total) * Number(seconds) * SECOND - Date.now()));
      const conditions = [{ type: 'Ready', status: 'True', lastHeartbeatTime: new Date().toISOString() }];
      // As long a list of images as a kubelet reports, since that is most of a real Node's size.
      const images = Array.from({ length: 50 }, (_, index) => ({
        names: [
          `registry.example/team/image-${index}@sha256:${'0'.repeat(64)}`,
          `registry.example/team/image-${index}:1`,
        ],
        sizeBytes: 1e8,
      }));
      await api.patch(`${NODES}/${member.name}/status`, { status: { conditions, images } });
      const spec = { holderIdentity: member.name, renewTime: new Date().toISOString().replace('Z', '000Z') };
      const lease = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata: { name: member.name }, spec };
      await api.apply(`${LEASES}/${member.name}`, lease);
    }
  }
}

await Promise.all(Array.from({ length: 8 }, work));
process.exit(0);
