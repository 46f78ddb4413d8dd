import { readFile } from 'node:fs/promises';
import { Kubernetes } from '../../base/clients/kubernetes.ts';
import { Failure } from '../../base/errors.ts';
import { isPrivateKey, publicKeyOf } from '../../base/x509/keys.ts';
import { hostPort } from '../../model/names.ts';
import { paths } from '../../model/paths.ts';
import { ports } from '../../model/ports.ts';
import { type Member, membersFile } from '../../runtime/members.ts';
import { pkiFiles, readCredentials } from '../../runtime/pki/files.ts';
import { listRoster } from '../../runtime/roster.ts';
import type { NodeRecord } from '../../runtime/state.ts';
import { adviceOnLosing, Damaged, makeAgain, spareOf } from '../../runtime/stored-twice.ts';
import { balancerFile } from '../balancer/settings.ts';
import { readKey } from './keys.ts';

const MEMBERS_PATH = `${paths.state}/members.json`;

/** The saved address book, unless it is missing, cannot be read, or is not this node's. */
export async function readOwnBook({ name }: NodeRecord): Promise<readonly Member[] | undefined> {
  const saved = await membersFile.read().catch((error: unknown) => {
    return error instanceof Damaged ? undefined : Promise.reject(error);
  });
  const self = saved?.members.find((member) => member.name === name);
  const [key, spare] = await Promise.all([pkiFiles.nodeKey, spareOf(pkiFiles.nodeKey)].map(readKey));
  // Two copies of the key outweigh a book that names another, as one from another cluster may.
  const isForeign = key === spare && isPrivateKey(key) && publicKeyOf(key) !== self?.publicKey;
  return self && !isForeign ? saved?.members : undefined;
}

/** Makes the address book again from the roster. The balancer may not be running, so each server is asked itself. */
export async function remakeBook(node: NodeRecord): Promise<void> {
  const { name, role, address, generation, seeds } = node;
  const balanced = await balancerFile()
    .read()
    .catch(() => undefined);
  const servers = balanced?.servers.map((server) => server.address) ?? [...seeds, address];
  const members = await Promise.any(servers.map((host) => fetchRoster(host, name))).catch(() => undefined);
  if (members) {
    await makeAgain(MEMBERS_PATH, 'the roster', () => membersFile.write({ members }));
  } else if (role === 'server' && balanced?.servers.every((server) => server.name === name)) {
    // The only API server is the one that this daemon is about to start. The roster then brings the others.
    const self = { name, role, address, generation, publicKey: publicKeyOf(await readFile(pkiFiles.nodeKey, 'utf8')) };
    await makeAgain(MEMBERS_PATH, "this server's own records", () => membersFile.write({ members: [self] }));
  } else {
    throw new Damaged(`${MEMBERS_PATH} is missing or damaged, and no server answers with the roster`, {
      fix: `The daemon starts by itself once one does. ${adviceOnLosing(MEMBERS_PATH)}`,
    });
  }
}

async function fetchRoster(host: string, name: string): Promise<Member[]> {
  const credentials = async () => ({ ...(await readCredentials('daemon')), servername: 'kubernetes' });
  const roster = await listRoster(new Kubernetes({ server: `https://${hostPort(host, ports.api)}`, credentials }));
  if (!roster.some((member) => member.name === name)) {
    throw new Failure(`the roster lacks ${name}`);
  }
  return roster;
}
