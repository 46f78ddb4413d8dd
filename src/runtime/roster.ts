import { hasStatus, type Kubernetes } from '../base/clients/kubernetes.ts';
import type { ConfigMap } from '../base/clients/kubernetes-types.ts';
import { Mirror } from '../base/clients/kubernetes-watch.ts';
import { retry } from '../base/retry.ts';
import { SECOND } from '../base/time.ts';
import { SYSTEM_NAMESPACE } from '../model/names.ts';
import { type Member, memberSchema } from './members.ts';

/** Every node may read this collection. It changes only when a node joins, leaves or moves. */
export const SYSTEM_CONFIG_MAPS: string = `/api/v1/namespaces/${SYSTEM_NAMESPACE}/configmaps`;
export const ROSTER_LABEL = 'holdfast.dev/roster';

const labelSelector = `${ROSTER_LABEL}=member`;

function pathOf(name: string): string {
  return `${SYSTEM_CONFIG_MAPS}/node.${encodeURIComponent(name)}`;
}

function entryFor(member: Member): ConfigMap {
  return {
    metadata: { name: `node.${member.name}`, labels: { [ROSTER_LABEL]: 'member' } },
    data: { format: '1', ...member, generation: String(member.generation), podRange: member.podRange ?? '' },
  };
}

function memberIn(entry: ConfigMap | undefined): Member | undefined {
  const { generation, podRange, ...rest } = entry?.data ?? {};
  const fields = { ...rest, generation: Number(generation), ...(podRange ? { podRange } : {}) };
  return memberSchema.safeParse(fields).data;
}

/** What one object says of who belongs. `name` is the node's. */
export type Listing =
  | { readonly is: 'member'; readonly name: string; readonly member: Member }
  | { readonly is: 'revoked'; readonly name: string; readonly group: string }
  | { readonly is: 'damaged' | 'of-a-later-release'; readonly name: string };

export function listingIn(object: ConfigMap): Listing | undefined {
  const { metadata, data = {} } = object;
  if (metadata.labels?.[ROSTER_LABEL] === 'revoked') {
    const { name = '', group = '' } = data;
    return /^holdfast:key:[0-9a-f]{24}$/.test(group) ? { is: 'revoked', name, group } : undefined;
  }
  const name = metadata.name.replace(/^node\./, '');
  const member = memberIn(object);
  if (member && metadata.name === `node.${member.name}` && metadata.labels?.[ROSTER_LABEL] === 'member') {
    return { is: 'member', name, member };
  }
  return { is: Number(data.format) > 1 ? 'of-a-later-release' : 'damaged', name };
}

/** Members and revocations come by one watch, so that a revocation is always seen before the removal that follows it. */
export function watchRoster(api: Kubernetes): Mirror<ConfigMap, Listing> {
  return new Mirror(api, {
    path: SYSTEM_CONFIG_MAPS,
    labelSelector: `${ROSTER_LABEL} in (member,revoked)`,
    project: listingIn,
  });
}

export async function listRoster(api: Kubernetes): Promise<Member[]> {
  return (await api.list<ConfigMap>(SYSTEM_CONFIG_MAPS, { labelSelector })).flatMap((entry) => memberIn(entry) ?? []);
}

export async function findInRoster(api: Kubernetes, name: string): Promise<Member | undefined> {
  return memberIn(await api.find<ConfigMap>(pathOf(name)));
}

/** Claims a name. Of two that claim it at once, one wins; both get the entry that then stands. */
export async function enrol(api: Kubernetes, member: Member): Promise<Member | undefined> {
  try {
    return memberIn(await api.create(SYSTEM_CONFIG_MAPS, entryFor(member)));
  } catch (error) {
    if (hasStatus(error, 409)) {
      return findInRoster(api, member.name);
    }
    throw error;
  }
}

/** Changes a member's entry. It never brings back one that was struck, nor touches a successor with another key. */
export function amendRoster(
  api: Kubernetes,
  member: Pick<Member, 'name' | 'publicKey'>,
  change: (current: Member) => Member,
): Promise<Member | undefined> {
  return retry({ timeout: 5 * SECOND, when: (error) => hasStatus(error, 409) }, async () => {
    const entry = await api.find<ConfigMap>(pathOf(member.name));
    const current = memberIn(entry);
    if (!entry || current?.publicKey !== member.publicKey) {
      return undefined;
    }
    // A later release's fields stay, and so does the format that it gave the entry.
    const data = { ...entry.data, ...entryFor(change(current)).data, format: entry.data?.format ?? '1' };
    return memberIn(await api.replace(pathOf(member.name), { ...entry, data }));
  });
}

/** Writes a member's entry over a missing one, or over one that `isBad`. Returns whether it had to. */
export async function putBackInRoster(
  api: Kubernetes,
  member: Member,
  isBad: (listing: Listing | undefined) => boolean,
): Promise<boolean> {
  const found = await api.find<ConfigMap>(pathOf(member.name));
  if (!found) {
    await enrol(api, member);
    return true;
  }
  if (!isBad(listingIn(found))) {
    return false;
  }
  const { metadata, data } = entryFor(member);
  const { resourceVersion } = found.metadata;
  await api.patch(pathOf(member.name), { metadata: { ...metadata, resourceVersion }, data });
  return true;
}

/** Takes an entry out. Revoke the member's key first, or its certificates go on working and the entry is put back. */
export async function removeFromRoster(api: Kubernetes, member: Pick<Member, 'name' | 'publicKey'>): Promise<void> {
  const entry = await api.find<ConfigMap>(pathOf(member.name));
  if (entry?.data?.publicKey === member.publicKey) {
    await api.remove(pathOf(member.name), { preconditions: { uid: entry.metadata.uid } });
  }
}
