// The daemon that fetches a release cannot know which Node that pins, and an init does not wait for one.
// So each daemon moves itself to its own.
import { realpath } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '../../base/errors.ts';
import { exists } from '../../base/files.ts';
import { log } from '../../base/log.ts';
import { silent } from '../../base/progress.ts';
import { serializer } from '../../base/tasks.ts';
import { HOUR, MINUTE, monotonic, withDeadline } from '../../base/time.ts';
import { paths } from '../../model/paths.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { recordEvent } from '../../runtime/events.ts';
import { keepNode } from '../../runtime/release-node.ts';
import { findPinnedNode, PINNED_NODE } from '../../runtime/store/installed.ts';
import { runningRelease, switchNode } from './releases.ts';

/** A link that was down is soon back. But trying a bundle means unpacking it, so the pause doubles. */
const BETWEEN_FETCHES = { first: 5 * MINUTE, most: 6 * HOUR };
const FETCH_FIX =
  'Run "holdfast components fetch" here, with "--from BUNDLE" of this release if there is no internet. The daemon then moves by itself.';

export interface NodeKeeper {
  /** Whether the daemon is on the pinned Node, as far as the last call has found. */
  isSettled(): boolean;
  /** Gets the pinned Node. Whatever keeps the daemon from it becomes a warning in the status, and never an error. */
  fetch(signal: AbortSignal, patience: number): Promise<void>;
  /** Returns only if the daemon stays on the Node that it has. */
  adopt(signal: AbortSignal): Promise<void>;
}

export function nodeKeeper({ config, problems }: NodeContext): NodeKeeper {
  const running = process.versions.node;
  const inTurn = serializer();
  let settled = running === PINNED_NODE.official;
  let nextFetch = Number.NEGATIVE_INFINITY;
  let pause = BETWEEN_FETCHES.first;
  const warn = (why: string, fix: string): void => {
    const message = `the daemon runs on Node ${running}, and lacks the fixes of the Node that its release pins: ${why}`;
    problems.set('nodejs-not-pinned', { severity: 'warning', message, fix });
  };

  async function fetch(signal: AbortSignal, patience: number): Promise<void> {
    if (settled || monotonic() < nextFetch) {
      return;
    }
    try {
      settled = (await findPinnedNode())?.version === running;
      if (!settled) {
        const { ensureNode } = await import('../components/node.ts');
        const { components, proxy } = config.value;
        const progress = { ...silent, step: log.info, warn: log.warn };
        await withDeadline({ what: 'the fetch of Node', timeout: patience, signal }, (bounded) =>
          ensureNode(components, { progress, proxy, signal: bounded }),
        );
      }
    } catch (error) {
      signal.throwIfAborted();
      warn(messageOf(error), FETCH_FIX);
    }
    nextFetch = monotonic() + pause;
    pause = Math.min(2 * pause, BETWEEN_FETCHES.most);
  }

  async function adopt(signal: AbortSignal): Promise<void> {
    const pinned = settled ? undefined : await findPinnedNode();
    if (!pinned) {
      return;
    }
    const release = join(paths.releases, runningRelease());
    const failedMark = join(release, `node-${pinned.version}.did-not-start`);
    if (await exists(failedMark)) {
      const fix = `See "journalctl -u holdfast". Remove ${failedMark} to try again.`;
      warn(`it did not start on Node ${pinned.version}`, fix);
      return;
    }
    // Otherwise a drop-in that names another Node would restart the daemon for ever.
    if ((await realpath(join(release, 'bin/node'))).endsWith(`/node/${pinned.version}/bin/node`)) {
      warn(`it was not started with ${release}/bin/node`, 'See "systemctl cat holdfast", and restart that unit.');
      return;
    }
    const target = await keepNode(release, pinned);
    const message = `Restarting the daemon, to move it from Node ${running} to ${pinned.version}.`;
    await recordEvent({ component: 'upgrade', action: 'node-switched', message, requestedBy: 'holdfast' });
    await switchNode(target, failedMark, signal);
  }

  return {
    isSettled: () => settled,
    fetch: (signal, patience) => inTurn(() => fetch(signal, patience)),
    adopt: (signal) =>
      inTurn(() => adopt(signal)).catch((error: unknown) => {
        signal.throwIfAborted();
        const fix = 'Node needs glibc 2.28 or later. "holdfast components list --verify" finds a damaged copy.';
        warn(messageOf(error), fix);
      }),
  };
}
