import { BadInput, Failure, messageOf } from '../../../base/errors.ts';
import { terminalProgress } from '../../../runtime/cli/output.ts';
import { Refusal } from '../../../runtime/routes/call.ts';
import type { Invocation } from '../invocation.ts';
import { holds, type Offer } from '../offered.ts';
import { Cluster, type Server } from './cluster.ts';
import { orderFor, outputFor } from './files.ts';
import { findKubeconfigs, readContext } from './kubeconfig.ts';
import { runOnNode } from './run.ts';

/** What the flags name. */
export interface Target {
  kubeconfig?: string;
  context?: string;
  node?: string;
}

async function reach(target: Target): Promise<{ cluster: Cluster; server: Server } | undefined> {
  const files = await findKubeconfigs(target.kubeconfig);
  if (files.length === 0) {
    return undefined;
  }
  const cluster = new Cluster(await readContext(files, target.context));
  return { cluster, server: await cluster.findServer() };
}

/** Gives the action that runs a command on the cluster; or nothing, if it is to run here after all. */
export async function prepare(
  target: Target,
  offer: Offer,
  invocation: Invocation,
): Promise<(() => Promise<void>) | undefined> {
  const { options, path } = invocation;
  const [flag] = Object.keys(target);
  const reached = await reach(target).catch((error: unknown) => {
    if (flag || !holds(offer.worksOffline, options) || !(error instanceof Failure) || error instanceof Refusal) {
      throw error;
    }
    return terminalProgress().warn(messageOf(error));
  });
  if (!reached) {
    if (flag) {
      throw new BadInput(`--${flag} needs a kubeconfig, and there is none`, {
        fix: 'Name one with --kubeconfig FILE.',
      });
    }
    return undefined;
  }
  if (holds(offer.needsNode, options) && target.node === undefined) {
    throw new BadInput('--local changes one node', { fix: 'Name it with --node.' });
  }
  const writes = offer.output && options.output !== undefined && (await offer.output());
  const job = {
    ...reached,
    node: target.node,
    download: writes ? await outputFor(writes, options.output, options.json) : undefined,
    order: await orderFor(offer, invocation),
    looks: holds(offer.looks, options),
    ofNode: holds(offer.ofNode, options),
  };
  return async () => {
    process.exitCode = await (path === 'ui' ? (await import('./page.ts')).showPage(job, options.port) : runOnNode(job));
  };
}
