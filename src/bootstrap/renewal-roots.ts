// What leaves are judged by and made from: the node's key and the authorities. If one of these were wrong, good leaves
// would look foreign and be replaced by bad ones, so they are checked first.
import type { MemberBook } from '../config/members.ts';
import type { NodeState } from '../config/state.ts';
import type { Problem } from '../health/problems.ts';
import { recordEvent } from '../host/events.ts';
import { readIfExists, writeDurably } from '../host/files.ts';
import { paths } from '../host/paths.ts';
import { authoritiesInAdminKubeconfig, isAdminKubeconfigStale, writeAdminKubeconfig } from '../pki/admin-kubeconfig.ts';
import { belongTogether, certificateOf, isSignedBy } from '../pki/expiry.ts';
import { AUTHORITY_NAMES, pkiFiles, splitLeaf } from '../pki/files.ts';
import { isPrivateKey, publicKeyOf } from '../pki/keys.ts';
import { NODE_LEAVES } from '../pki/profiles.ts';
import { sayHello } from './hello.ts';

type Damage = Omit<Problem, 'id'>;

/** Puts back what has another source, and gives what is still wrong. */
export async function mendRoots(
  state: NodeState,
  members: MemberBook,
  signal: AbortSignal,
): Promise<Damage | undefined> {
  const { name, role } = state.node;
  const servers = members.servers.filter((server) => server.name !== name).map(({ address }) => address);
  const nodeKey = await mendNodeKey(members.find(name)?.publicKey);
  if (!nodeKey) {
    return fault(
      `${pkiFiles.nodeKey} is damaged, or is not the key by which the cluster knows ${name}`,
      `Put the file back, or replace the node with a token from "holdfast token create --replaces ${name}".`,
    );
  }
  const damaged = [
    ...((await mendAuthority(nodeKey, servers, signal)) ? [] : [pkiFiles.authority('cluster')]),
    ...(role === 'server' ? await listDamagedServerKeys() : []),
  ];
  return damaged.length === 0
    ? undefined
    : fault(
        `${[...new Set(damaged)].join(' or ')} is damaged, or belongs to another cluster`,
        'Copy it from another server. On the only server, restore a backup.',
      );
}

function fault(what: string, fix: string): Damage {
  return { severity: 'fault', message: `${what}, so no certificate is renewed`, fix };
}

/** The daemon's leaf holds a copy of the key. */
async function mendNodeKey(known: string | undefined): Promise<string | undefined> {
  const isOwn = (key: string | undefined): key is string =>
    isPrivateKey(key) && (known === undefined || publicKeyOf(key) === known);
  const present = await readIfExists(pkiFiles.nodeKey);
  if (isOwn(present)) {
    return present;
  }
  const { key } = splitLeaf((await readIfExists(pkiFiles.leaf('daemon'))) ?? '');
  if (!isOwn(key)) {
    return undefined;
  }
  await putBack(pkiFiles.nodeKey, key, "the daemon's leaf");
  return key;
}

/** Returns whether the cluster's authority is now the right one. A copy counts only if it signed this node's own leaf. */
async function mendAuthority(nodeKey: string, servers: readonly string[], signal: AbortSignal): Promise<boolean> {
  const path = pkiFiles.authority('cluster');
  const present = await readIfExists(path);
  for (const name of NODE_LEAVES) {
    if (isSignedBy(await readIfExists(pkiFiles.leaf(name)), present)) {
      return true;
    }
  }
  const own = await readIfExists(pkiFiles.leaf('daemon'));
  if (!belongTogether(own, nodeKey)) {
    // No leaf can speak for the authority or against it.
    return certificateOf(present) !== undefined;
  }
  const told = await Promise.all(servers.map((address) => sayHello(address, signal).catch(() => undefined)));
  const copy = [...(await authoritiesInAdminKubeconfig()), ...told.map((hello) => hello?.authority)]
    .map((pem) => certificateOf(pem)?.toString())
    .find((pem) => isSignedBy(own, pem) && isSignedBy(pem, pem));
  if (copy) {
    await putBack(path, copy, "a copy that signed this node's leaf");
  }
  return copy !== undefined;
}

async function listDamagedServerKeys(): Promise<string[]> {
  const damaged: string[] = isPrivateKey(await readIfExists(pkiFiles.serviceAccountKey))
    ? []
    : [pkiFiles.serviceAccountKey];
  for (const name of AUTHORITY_NAMES) {
    const files = [pkiFiles.authority(name), pkiFiles.authorityKey(name)];
    const [certificate, key] = await Promise.all(files.map(readIfExists));
    damaged.push(...(belongTogether(certificate, key) ? [] : files));
  }
  return damaged;
}

/** What was there is kept beside it if it is whole, since it may be the only copy of some other key. */
async function putBack(path: string, content: string, source: string): Promise<void> {
  const present = await readIfExists(path);
  const aside = isPrivateKey(present) || certificateOf(present) ? `${path}.${Date.now()}.replaced` : undefined;
  if (aside) {
    await writeDurably(aside, present ?? '');
  }
  await writeDurably(path, content);
  await noteRemade(`made ${path} again from ${source}${aside ? `; what it held is in ${aside}` : ''}`);
}

/** For a node whose leaves are all good. */
export async function mendAdminKubeconfig(state: NodeState): Promise<void> {
  if (state.node.role === 'server' && (await isAdminKubeconfigStale())) {
    await writeAdminKubeconfig(state);
    await noteRemade(`made ${paths.adminKubeconfig} again from the admin's leaf`);
  }
}

function noteRemade(message: string): Promise<void> {
  return recordEvent({ component: 'certificates', action: 'remade', message, requestedBy: 'holdfast' });
}
