import { Failure, messageOf } from '../../../base/errors.ts';
import { MiB } from '../../../base/input.ts';
import { monotonic, SECOND, sleep } from '../../../base/time.ts';
import { lacksRoute, Refusal } from '../../../runtime/routes/call.ts';
import { type FromNode, fromNode, messagesIn, PIECE, type ToNode } from '../messages.ts';
import { adminStep, type Outcome, type Step } from '../routes.ts';
import { Spool } from '../spool.ts';
import { type Cluster, outdated, type Server } from './cluster.ts';

/** The node that ran the command is out of reach, or has forgotten it. */
export class Lost extends Failure {}

/** A pager may keep this process from reading for longer than a node keeps the output. */
const READ_AHEAD = 16 * MiB;

/** This end of a session. It carries on through another server, and over a restart of any daemon. */
export class Channel {
  /** How long the node may be out of reach. */
  patience: number = 45 * SECOND;
  readonly node: string;
  readonly #cluster: Cluster;
  readonly #session: string;
  readonly #outgoing = new Spool();
  readonly #ended = new AbortController();
  #via: string;
  #written = 0;

  private constructor(cluster: Cluster, via: string, node: string, session: string) {
    [this.#cluster, this.#via, this.node, this.#session] = [cluster, via, node, session];
    this.#keepWriting().catch((error: unknown) => this.#ended.abort(error));
  }

  static async open(cluster: Cluster, { address, name }: Server, node: string = name): Promise<Channel> {
    const { session = '' } = await cluster
      .call(address, adminStep, { node, step: { do: 'open' } }, { timeout: 20 * SECOND })
      .catch((cause: unknown) => {
        const known = lacksRoute(cause) ? outdated(node) : cause instanceof Refusal && cause;
        const fix = node === name ? undefined : `"holdfast validate" says what the servers know of ${node}.`;
        throw known || new Lost(`cannot run it on ${node}: ${messageOf(cause)}`, { cause, fix });
      });
    return new Channel(cluster, address, node, session);
  }

  send(message: ToNode): Promise<void> {
    return this.#outgoing.add(message);
  }

  messages(): AsyncIterable<FromNode> {
    return messagesIn(this.#read(), fromNode);
  }

  /** Makes `messages` throw this. */
  fail(reason: unknown): void {
    this.#ended.abort(reason);
  }

  /** Ends the command and frees its place. A node that does not hear this does so by itself. */
  async close(): Promise<void> {
    this.#ended.abort();
    void this.send({ kind: 'leave' });
    const data = (await this.#outgoing.from(this.#written, this.#ended.signal)).toString('base64');
    const step = { do: 'write', session: this.#session, offset: this.#written, data } as const;
    await this.#cluster.call(this.#via, adminStep, { node: this.node, step }, { timeout: SECOND }).catch(() => {});
  }

  async *#read(): AsyncIterable<Buffer> {
    let pieces: Buffer[] = [];
    for (let offset = 0; ; ) {
      const { data = '' } = await this.#take({ do: 'read', session: this.#session, offset });
      const piece = Buffer.from(data, 'base64');
      offset += piece.length;
      pieces.push(piece);
      if (piece.length < PIECE || pieces.length * PIECE >= READ_AHEAD) {
        yield* pieces;
        pieces = [];
      }
    }
  }

  async #keepWriting(): Promise<void> {
    for (;;) {
      const piece = await this.#outgoing.from(this.#written, this.#ended.signal);
      await this.#take({ do: 'write', session: this.#session, offset: this.#written, data: piece.toString('base64') });
      this.#written += piece.length;
    }
  }

  /** Every step is safe to repeat. */
  async #take(step: Step): Promise<Outcome> {
    const { signal } = this.#ended;
    const began = monotonic();
    for (let attempt = 1; ; attempt++) {
      signal.throwIfAborted();
      // Short at first, to notice a dead server; then long enough for a slow link.
      const options = { timeout: (attempt === 1 ? 4 : 12) * SECOND, signal };
      try {
        const outcome = await this.#cluster.call(this.#via, adminStep, { node: this.node, step }, options);
        if (outcome.gone) {
          throw new Lost(`${this.node} no longer runs the command`);
        }
        return outcome;
      } catch (cause) {
        signal.throwIfAborted();
        // A token may have run out on its way, so one refusal is not yet final.
        if (cause instanceof Lost || (cause instanceof Refusal && attempt > 1)) {
          throw cause;
        }
        const server = await this.#cluster.findServer().catch(() => undefined);
        if (monotonic() - began > this.patience && (attempt > 1 || server?.address !== this.#via)) {
          throw new Lost(`lost touch with ${this.node}: ${messageOf(cause)}`, { cause });
        }
        this.#via = server?.address ?? this.#via;
        await sleep(Math.min(attempt * 200, SECOND));
      }
    }
  }
}
