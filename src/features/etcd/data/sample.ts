import { connect } from 'node:http2';
import { Channel, GrpcError } from '../../../base/clients/grpc.ts';
import type { Tls } from '../../../base/clients/http.ts';
import { MINUTE, SECOND } from '../../../base/time.ts';
import { readCredentials } from '../../../runtime/pki/files.ts';
import type { AnswerOf } from '../../../runtime/routes/call.ts';
import { ETCD_URL } from '../program.ts';
import type { sample } from '../routes.ts';

/** Hashing reads the whole database. */
export const HASH_TIMEOUT: number = MINUTE;

export type Sample = AnswerOf<typeof sample>;

/** Asks this host's etcd over gRPC, since before 3.6 the JSON gateway has one path for two different hashes. */
export class Sampler {
  #tls: Tls | undefined;
  readonly #channel = new Channel('etcd', () => connect(ETCD_URL, this.#tls));

  /** Only a voter in quorum gives one. */
  async take(hashAt?: number, signal?: AbortSignal): Promise<Sample> {
    try {
      this.#tls ??= await readCredentials('etcd-client');
      const options = { timeout: 3 * SECOND, signal };
      const header = (await this.#channel.call('etcdserverpb.KV/Range', { 1: 'health' }, options)).message(1);
      const status = await this.#channel.call('etcdserverpb.Maintenance/Status', {}, options);
      return {
        clusterId: header.id(1),
        memberId: header.id(2),
        revision: header.number(3),
        version: status.text(2),
        appliedIndex: status.number(7),
        hash: hashAt ? await this.#hash(hashAt, signal) : undefined,
      };
    } catch (error) {
      this.#tls = undefined;
      this.#channel.close();
      throw error;
    }
  }

  async #hash(at: number, signal: AbortSignal | undefined): Promise<Sample['hash']> {
    try {
      const options = { timeout: HASH_TIMEOUT, signal };
      const answer = await this.#channel.call('etcdserverpb.Maintenance/HashKV', { 1: at }, options);
      return { at, value: answer.number(2), compacted: answer.number(3) };
    } catch (error) {
      if (error instanceof GrpcError && /has been compacted|future revision/.test(error.message)) {
        return undefined;
      }
      throw error;
    }
  }
}
