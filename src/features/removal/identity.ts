import type { Kubernetes } from '../../base/clients/kubernetes.ts';
import type { ConfigMap } from '../../base/clients/kubernetes-types.ts';
import { type Member, type MemberBook, memberSchema } from '../../runtime/members.ts';
import { isRevoked } from '../../runtime/revocation.ts';
import { findInRoster, SYSTEM_CONFIG_MAPS } from '../../runtime/roster.ts';

type Identity = Pick<Member, 'publicKey' | 'role'> & { readonly damaged?: boolean };

function entryPath(name: string): string {
  return `${SYSTEM_CONFIG_MAPS}/node.${name}`;
}

/** The key to revoke. If the roster's entry is damaged or gone, the address book or what is left of the entry has it. */
export async function identify(
  { api, members }: { readonly api: Kubernetes; readonly members: MemberBook },
  name: string,
): Promise<Identity | undefined> {
  const whole = await findInRoster(api, name);
  if (whole) {
    return whole;
  }
  const known = members.find(name);
  if (known && !(await isRevoked(api, known.publicKey))) {
    return known;
  }
  const { publicKey, role } = (await api.find<ConfigMap>(entryPath(name)))?.data ?? {};
  const key = memberSchema.shape.publicKey.safeParse(publicKey).data;
  // Taking a worker for a server costs only a look at etcd's members.
  return key ? { publicKey: key, role: role === 'worker' ? 'worker' : 'server', damaged: true } : undefined;
}

/** An entry that no longer reads as one would keep the name from being used again. */
export async function dropDamagedEntry(api: Kubernetes, name: string): Promise<void> {
  const entry = await api.find<ConfigMap>(entryPath(name));
  if (entry && !(await findInRoster(api, name))) {
    await api.remove(entryPath(name), { preconditions: { uid: entry.metadata.uid } });
  }
}
