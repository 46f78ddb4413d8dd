import { once } from 'node:events';
import { get as getHttp, type IncomingMessage } from 'node:http';
import { get as getHttps } from 'node:https';
import * as z from 'zod';
import type { Container, Cri } from '../../../base/clients/cri.ts';
import { Failure } from '../../../base/errors.ts';
import { SECOND, sleep } from '../../../base/time.ts';
import { readState } from '../../../runtime/state.ts';

const httpGet = z.object({
  scheme: z.string().default('HTTP'),
  host: z.string().optional(),
  port: z.union([z.number(), z.string()]),
  path: z.string().default('/'),
  httpHeaders: z.array(z.object({ name: z.string(), value: z.string() })).default([]),
});
type HttpGet = z.infer<typeof httpGet>;

const handler = z.object({
  exec: z.object({ command: z.array(z.string()) }).optional(),
  sleep: z.object({ seconds: z.number() }).optional(),
  httpGet: httpGet.optional(),
});
const portList = z.array(z.object({ name: z.string().optional(), containerPort: z.number() }));

/** Runs the container's preStop hook as the kubelet would, and throws if it fails. `signal` must end it after `limit`. */
export async function runPreStop(cri: Cri, container: Container, limit: number, signal: AbortSignal): Promise<void> {
  const hook = handler.parse(JSON.parse(container.preStop ?? '{}'));
  if (hook.exec) {
    const code = await cri.exec(container.id, hook.exec.command, limit, { signal });
    if (code !== 0) {
      throw new Failure(`it exited with code ${code}`);
    }
  } else if (hook.sleep) {
    await sleep(Math.min(hook.sleep.seconds * SECOND, limit), signal);
  } else if (hook.httpGet) {
    const host =
      hook.httpGet.host || (await cri.podAddress(container.sandboxId, { signal })) || (await readState()).node.address;
    await callHook(hook.httpGet, host, portOf(hook.httpGet.port, container.ports), signal);
  } else {
    throw new Failure('it is not exec, httpGet or sleep');
  }
}

/** A hook may name one of its container's ports. */
export function portOf(port: number | string, ports = '[]'): number {
  const named = portList.parse(JSON.parse(ports)).find(({ name }) => name === port);
  const number = named?.containerPort ?? Number(port);
  if (!(number > 0)) {
    throw new Failure(`the container has no port named ${port}`);
  }
  return number;
}

/** Like the kubelet, this checks no certificate, and takes any status as the hook having run. */
async function callHook(hook: HttpGet, host: string, port: number, signal: AbortSignal): Promise<void> {
  const request = (hook.scheme === 'HTTPS' ? getHttps : getHttp)({
    host,
    port,
    path: hook.path.replace(/^\/?/, '/').replace(/[^!-~]+/g, encodeURIComponent),
    headers: Object.fromEntries(hook.httpHeaders.map(({ name, value }) => [name, value])),
    agent: false,
    rejectUnauthorized: false,
    signal,
  });
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  // The abort that ends a hook is also raised on its request.
  request.on('error', () => {});
  await once(response.resume(), 'end', { signal });
}
