// Loaded once the cluster has a policy.
import { isDeepStrictEqual } from 'node:util';
import { Failure } from '../../base/errors.ts';
import { listFolder, makeFolder } from '../../base/files.ts';
import { rangeContains } from '../../base/ranges.ts';
import { loop, runTasks, type Source, Trigger, Watched } from '../../base/tasks.ts';
import { monotonic, SECOND } from '../../base/time.ts';
import { watchFolder } from '../../base/watch-folder.ts';
import { paths } from '../../model/paths.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { recordEvent } from '../../runtime/events.ts';
import { announcing } from './announcing.ts';
import { type Attachment, attachmentReader } from './attachments.ts';
import { compile, type Site } from './compile.ts';
import { Latch } from './latch.ts';
import { Tables } from './tables.ts';
import type { View } from './view.ts';

/** How often a process is started to see that the rules are still there. */
const LOOK_INTERVAL = 5 * SECOND;

export interface Enforcing {
  readonly view: Watched<View | undefined>;
  /** Asks for a look at the kernel now. */
  readonly doubted: Source;
  readonly onWritten: () => void;
  /** Told after each pass of its error, or undefined. */
  readonly onResult: (error: unknown) => void;
}

/** Keeps the kernel's rules to the view and to this node's pods. They stay when it stops. */
export async function enforce(
  context: NodeContext,
  { view, doubted, onWritten, onResult }: Enforcing,
  signal: AbortSignal,
): Promise<void> {
  const { node, cluster, members } = context;
  const tables = new Tables();
  const latch = new Latch();
  const readAttachments = attachmentReader(paths.cniResults);
  const attached = new Watched<readonly Attachment[] | undefined>(undefined);
  const recorded = new Trigger();
  let written: { readonly view: View; readonly site: Site } | undefined;
  let stopWatching: (() => void) | undefined;
  let nextLook = 0;
  const stopDoubting = doubted.subscribe(() => {
    nextLook = 0;
  });

  async function pass(): Promise<void> {
    if (!stopWatching) {
      await makeFolder(paths.cniResults, 0o700);
      stopWatching = watchFolder(paths.cniResults, () => recorded.fire());
    }
    const podRange = members.find(node.value.name)?.podRange;
    if (!podRange) {
      throw new Failure('this node has no pod range yet');
    }
    const links = await listFolder('/sys/class/net');
    const attachments = (await readAttachments(links)).filter(({ address }) => rangeContains(podRange, address));
    if (!isDeepStrictEqual(attachments, attached.value)) {
      attached.set(attachments);
    }
    let wasLost = false;
    if (monotonic() >= nextLook) {
      // A little less, so that the next beat is not missed.
      nextLook = monotonic() + LOOK_INTERVAL - SECOND;
      wasLost = await tables.noticeLoss().catch((error: unknown) => {
        // A retry that skipped the look would pass for a success.
        nextLook = 0;
        throw error;
      });
    }
    const [wanted, site] = [view.value, { podRange, clusterRange: cluster.value.podRange, attachments }];
    if (wanted?.policies && (wasLost || wanted !== written?.view || !isDeepStrictEqual(site, written.site))) {
      written = undefined;
      await tables.write(compile(wanted, site));
      written = { view: wanted, site };
      onWritten();
    }
    if (written) {
      await latch.keep();
    }
    if (wasLost) {
      const message = 'Put back the rules of network policies, which something else on this host had removed.';
      await recordEvent({ component: 'network-policy', action: 'repaired', message, requestedBy: 'holdfast' });
    }
    if (links.includes('kube-ipvs0')) {
      throw new Failure("kube-proxy's IPVS mode takes the traffic of Services past the rules", {
        fix: 'Give kube-proxy the mode iptables or nftables, and reboot this node.',
      });
    }
  }

  const on = [view, members, cluster, recorded, doubted];
  const keeping = loop({ name: 'network policy rules', interval: LOOK_INTERVAL, on, onResult }, pass);
  try {
    await runTasks(signal, [keeping, announcing(context, attached)]);
  } finally {
    stopWatching?.();
    stopDoubting();
  }
}
