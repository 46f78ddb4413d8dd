import { chown } from 'node:fs/promises';
import { Kubernetes } from '../base/clients/kubernetes.ts';
import { Failure } from '../base/errors.ts';
import { writeDurably } from '../base/files.ts';
import { paths } from '../model/paths.ts';
import { embeddedKubeconfig } from '../runtime/pki/kubeconfig.ts';
import { runInNode, tryInNode } from './enter.ts';
import type { Lab } from './layout.ts';
import { describeLab, type NodeState } from './protocol.ts';

/** A running node with admin credentials, and one that is on the network if there is any. */
export async function findServer(lab: Lab): Promise<NodeState> {
  const running = (await describeLab(lab)).nodes.filter((node) => node.pid !== undefined);
  const connected = running.filter((node) => node.link === 'connected');
  for (const node of [...connected, ...running]) {
    if ((await tryInNode(lab, node.name, ['test', '-e', paths.adminKubeconfig])).code === 0) {
      return node;
    }
  }
  throw new Failure(`the lab "${lab.name}" has no running server`, {
    fix: 'Start one with "holdfast lab poweron NODE", or make one with "holdfast lab exec NODE -- holdfast init".',
  });
}

/** Writes the host's kubeconfig from a server's admin credentials, and gives a client that uses them. */
export async function connectHost(lab: Lab): Promise<Kubernetes> {
  const text = await runInNode(lab, (await findServer(lab)).name, ['cat', paths.adminKubeconfig]);
  const field = (name: string): string => {
    const encoded = new RegExp(`${name}-data"?: "?([\\w+/=]+)`).exec(text)?.[1];
    return Buffer.from(encoded ?? '', 'base64').toString();
  };
  const credentials = {
    ca: field('certificate-authority'),
    cert: field('client-certificate'),
    key: field('client-key'),
  };
  const server = `https://127.0.0.1:${(await describeLab(lab)).apiPort}`;
  const kubeconfig = embeddedKubeconfig({ name: `holdfast-lab-${lab.name}`, server, credentials });
  await writeDurably(lab.kubeconfig, `${JSON.stringify(kubeconfig, undefined, 2)}\n`);
  // Whoever asked through sudo can then use their own tools without it.
  await chown(lab.kubeconfig, Number(process.env.SUDO_UID ?? 0), Number(process.env.SUDO_GID ?? 0));
  return new Kubernetes({ server, credentials: async () => credentials });
}
