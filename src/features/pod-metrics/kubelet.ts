import { Agent } from 'node:https';
import { request } from '../../base/clients/http.ts';
import { Failure } from '../../base/errors.ts';
import { MiB } from '../../base/input.ts';
import { SECOND } from '../../base/time.ts';
import { BALANCER_URL } from '../../model/names.ts';
import { NODES } from '../../runtime/nodes.ts';
import { readCredentials } from '../../runtime/pki/files.ts';
import { type Sample, sampleOf } from './usage.ts';

const agent = new Agent({ keepAlive: true, timeout: 20 * SECOND });

/** By way of the API server, which knows each kubelet's address and port, and keeps a connection to it. */
export async function readKubelet(node: string): Promise<Sample> {
  const { status, body } = await request({
    url: `${BALANCER_URL}${NODES}/${node}/proxy/stats/summary?only_cpu_and_memory=true`,
    tls: await readCredentials('daemon'),
    agent,
    timeout: 5 * SECOND,
    limit: 4 * MiB,
  });
  if (status !== 200) {
    throw new Failure(`the kubelet of ${node} answered ${status}`);
  }
  return sampleOf(JSON.parse(body.toString()));
}
