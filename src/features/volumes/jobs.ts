// What the leading server does for each job. Every one can be cut short anywhere, and done again by another server.

import { unlessExists } from '../../base/clients/kubernetes.ts';
import type { Metadata } from '../../base/clients/kubernetes-types.ts';
import { Failure, messageOf } from '../../base/errors.ts';
import { HOUR, parseDuration } from '../../base/time.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { recordEvent } from '../../runtime/events.ts';
import { NODES } from '../../runtime/nodes.ts';
import { postEvent } from '../../runtime/objects/post-event.ts';
import type { AnswerOf, RequestOf } from '../../runtime/routes/call.ts';
import { callMember } from '../../runtime/routes/call-peer.ts';
import type { Route } from '../../runtime/routes/route.ts';
import * as objects from './objects.ts';
import { type Claim, claimPath, type PersistentVolume, VOLUMES, type Volume, volumeOf } from './objects.ts';
import { type Job, SELECTED_NODE, volumeNameFor } from './plan.ts';
import * as routes from './routes.ts';

export class Jobs {
  readonly #context: NodeContext;
  readonly #signal: AbortSignal;

  constructor(context: NodeContext, signal: AbortSignal) {
    this.#context = context;
    this.#signal = signal;
  }

  /** The folder comes first, so that no volume names one that a power cut could take. */
  async make({ claim, node, storageClass }: Job & { do: 'make' }): Promise<void> {
    const [{ api }, signal] = [this.#context, this.#signal];
    const now = await api.find<Claim>(claimPath(claim.metadata), { signal });
    if (!now || now.metadata.uid !== claim.metadata.uid || now.spec.volumeName) {
      return;
    }
    const name = volumeNameFor(claim);
    const identity = { name, namespace: claim.metadata.namespace ?? '', claim: claim.metadata.name };
    const { path } = await this.#call(node, routes.make, identity);
    await unlessExists(api.create(VOLUMES, objects.newVolume({ name, node, path }, now, storageClass), { signal }));
  }

  /** Has the scheduler choose a node again. */
  async giveBack({ metadata }: Claim): Promise<void> {
    const patch = { metadata: { uid: metadata.uid, annotations: { [SELECTED_NODE]: null } } };
    await this.#context.api.patch(claimPath(metadata), patch, { signal: this.#signal });
  }

  async fit(claim: Claim, volume: Volume): Promise<void> {
    const [{ api }, signal, path] = [this.#context, this.#signal, `${VOLUMES}/${volume.name}`];
    const { metadata, spec } = await api.get<PersistentVolume>(path, { signal });
    if (spec.claimRef?.name === claim.metadata.name && spec.claimRef.uid === undefined) {
      const { resourceVersion } = metadata;
      await api.patch(path, { metadata: { resourceVersion }, spec: objects.fitting(claim) }, { signal });
    }
  }

  /** The object goes last, since it is the only note that the data is to be set aside. */
  async release({ name, uid }: Volume): Promise<void> {
    const [{ api, members, config }, signal] = [this.#context, this.#signal];
    const now = await api.find<PersistentVolume>(`${VOLUMES}/${name}`, { signal });
    if (!now || now.metadata.uid !== uid || !volumeOf(now).isUnwanted) {
      return;
    }
    const { node, path, claim, isEphemeral } = volumeOf(now);
    // The phase is still Released for a moment after the volume has been given to another claim.
    const holder = claim && (await api.find<Claim>(claimPath(claim), { signal }));
    if (holder && holder.metadata.uid === claim?.uid && (holder.spec.volumeName ?? name) === name) {
      return;
    }
    const all = await api.list<PersistentVolume>(VOLUMES, { signal });
    const sharer = all.find(
      (other) => other.metadata.name !== name && path !== '' && `${other.spec.local?.path}/`.startsWith(`${path}/`),
    );
    const hasLeft = !members.find(node) && !(node && (await api.find(`${NODES}/${node}`, { signal })));
    if (sharer || hasLeft) {
      const why = sharer ? `${sharer.metadata.name} uses it too` : 'that node has left the cluster';
      const message = `the claim of ${name} was deleted, and its data stays in ${path} on ${node}, since ${why}`;
      await recordEvent({ component: 'storage', action: 'kept', message, requestedBy: 'holdfast' });
    } else {
      const milliseconds = Math.min(parseDuration(config.value.storage.keepDeletedFor), isEphemeral ? HOUR : Infinity);
      await this.#call(node, routes.setAside, { name, path, milliseconds });
    }
    const preconditions = { resourceVersion: now.metadata.resourceVersion };
    await api.remove(`${VOLUMES}/${name}`, { preconditions, signal });
  }

  /** A restore brings back claims that were deleted after its backup, and their data follows. Gives those that have none. */
  async survey(node: string, wanted: readonly Volume[]): Promise<Volume[]> {
    const { folders } = await this.#call(node, routes.list, {});
    const folderOf = ({ name }: Volume): routes.Folder | undefined => folders.find((each) => each.name === name);
    for (const { name } of wanted.filter((volume) => folderOf(volume)?.until !== undefined)) {
      await this.#call(node, routes.bringBack, { name, requestedBy: 'holdfast' });
    }
    return wanted.filter((volume) => !folderOf(volume));
  }

  warn(kind: string, { namespace, name, uid }: Metadata, reason: string, message: string): Promise<void> {
    const subject = { apiVersion: 'v1', kind, namespace, name, uid };
    return postEvent(this.#context.api, subject, { type: 'Warning', reason, message }, this.#signal);
  }

  async #call<R extends Route>(node: string, route: R, request: RequestOf<R>): Promise<AnswerOf<R>> {
    const member = this.#context.members.find(node);
    if (!member) {
      throw new Failure(`${node} is not a node that holdfast runs`);
    }
    const calling = callMember(this.#context.cluster.value, member, route, request, { signal: this.#signal });
    return calling.catch((cause: unknown) => {
      throw new Failure(`${node}: ${messageOf(cause)}`, { cause });
    });
  }
}
