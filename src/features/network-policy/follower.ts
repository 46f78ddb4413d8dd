import { Failure, messageOf } from '../../base/errors.ts';
import { log } from '../../base/log.ts';
import { backoffDelay } from '../../base/retry.ts';
import { loop, type Task, Watched } from '../../base/tasks.ts';
import { HOUR, monotonic, SECOND, sleep } from '../../base/time.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Member } from '../../runtime/members.ts';
import { lacksRoute } from '../../runtime/routes/call.ts';
import { callServer } from '../../runtime/routes/call-peer.ts';
import { until } from '../../runtime/when.ts';
import type { Answer, Directory } from './directory.ts';
import { ownView } from './routes.ts';
import { type View, viewFile } from './view.ts';

/** For the first call to a server, which is not held back, so that a dead one costs little. */
const FIRST_CALL_LIMIT = 4 * SECOND;
/** Longer than a restart of the API takes. */
const PATIENCE = 30 * SECOND;
const SAVE_DELAY = 250;

type Context = Pick<NodeContext, 'node' | 'members' | 'liveServers'>;

/** Keeps this node's view: the stored one at first, and then whatever a server says. No failure changes it. */
export class Follower {
  readonly view: Watched<View | undefined>;
  /** Whether a server has spoken since this daemon started. */
  readonly hasHeard: Watched<boolean> = new Watched(false);
  /** Whether the server that was last asked runs a release without this route. */
  readonly serverIsOlder: Watched<boolean> = new Watched(false);
  readonly #context: Context;
  readonly #directory: Directory | undefined;
  #digest: string | undefined;
  /** The server that answered the last call. */
  #server: Member | undefined;
  #trouble: { readonly since: number; readonly reason: string; readonly count: number } | undefined;

  constructor(context: Context, directory: Directory | undefined, stored: View | undefined) {
    this.#context = context;
    this.#directory = directory;
    this.view = new Watched(stored);
  }

  static async open(context: Context, directory: Directory | undefined): Promise<Follower> {
    // The servers will tell it again.
    const stored = await viewFile.read().catch((error: unknown) => void log.warn(messageOf(error)));
    return new Follower(context, directory, stored);
  }

  /** Why no server has answered, once that has lasted. */
  get silence(): string | undefined {
    return this.#trouble && monotonic() - this.#trouble.since > PATIENCE ? this.#trouble.reason : undefined;
  }

  get tasks(): Task[] {
    const saving = loop({ name: 'saving network policies', interval: HOUR, on: [this.view] }, async (signal) => {
      // The rules go first, and a burst of changes is written once.
      await sleep(SAVE_DELAY, signal);
      if (this.#digest && this.view.value) {
        await viewFile.write({ ...this.view.value, id: this.#digest });
      }
    });
    return [saving, loop({ name: 'asking for network policies', interval: HOUR }, (signal) => this.#ask(signal))];
  }

  async #ask(signal: AbortSignal): Promise<number> {
    const { node } = this.#context;
    const known = this.#trouble ? undefined : this.#digest;
    const server = this.#server ?? this.#nextServer();
    try {
      const { digest, view } = await (this.#directory?.answer(node.value.name, known, signal) ??
        this.#call(server, known, signal));
      [this.#server, this.#digest] = [server, digest];
      this.#trouble = undefined;
      this.hasHeard.set(true);
      this.view.set(view ?? this.view.value);
      return 0;
    } catch (error) {
      const { since = monotonic(), count = 0 } = this.#trouble ?? {};
      this.#server = undefined;
      this.#trouble = { since, reason: messageOf(error), count: count + 1 };
      this.serverIsOlder.set(lacksRoute(error));
      // A server's own directory has waited already.
      return backoffDelay(count + 1, { first: 50, most: this.#directory ? 100 : 2 * SECOND });
    }
  }

  /** Nodes spread over the servers, and take them in turn after a failure: the live ones first. */
  #nextServer(): Member | undefined {
    const { node, members, liveServers } = this.#context;
    const live = members.servers.filter(({ name }) => liveServers.value.includes(name));
    const count = this.#trouble?.count ?? 0;
    const candidates = live.length > 0 && count < 2 * live.length ? live : members.servers;
    return candidates[(members.list.findIndex(({ name }) => name === node.value.name) + 1 + count) % candidates.length];
  }

  /** A server without power closes no connection, so the wait ends when gossip gives it up. */
  #call(server: Member | undefined, known: string | undefined, signal: AbortSignal): Promise<Answer> {
    const { liveServers, members } = this.#context;
    const present = members.find(server?.name ?? '');
    if (!present) {
      return Promise.reject(new Failure('no server is known'));
    }
    let wasLive = false;
    const isLost = (): boolean => {
      const isLive = liveServers.value.includes(present.name);
      wasLive ||= isLive;
      return (wasLive && !isLive) || members.find(present.name)?.address !== present.address;
    };
    const ended = new AbortController();
    const end = (): void => ended.abort(new Failure(`${present.name} has gone silent`));
    signal.addEventListener('abort', end);
    until([liveServers, members], isLost, ended.signal).then(end, end);
    const timeout = known ? undefined : FIRST_CALL_LIMIT;
    return callServer(present, ownView, { known }, { timeout, signal: ended.signal }).finally(() => {
      signal.removeEventListener('abort', end);
      end();
    });
  }
}
