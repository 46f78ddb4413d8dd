import { Failure } from '../../../base/errors.ts';
import { readIfExists } from '../../../base/files.ts';
import type { Disk } from './disk.ts';

export interface User {
  readonly uid: number;
  readonly gid: number;
  readonly home: string;
}

/** The host's local accounts. Those of a directory service can own files by number. */
export interface Accounts {
  readonly users: ReadonlyMap<string, User>;
  readonly groups: ReadonlyMap<string, number>;
}

export async function readAccounts(disk: Disk): Promise<Accounts> {
  const rows = async (path: string): Promise<string[][]> =>
    ((await readIfExists(disk.pathOf(path))) ?? '')
      .split('\n')
      .map((line) => line.split(':'))
      .filter(([, , id = '']) => /^\d+$/.test(id));
  const users = (await rows('/etc/passwd')).map(
    ([name = '', , uid, gid, , home = '']) => [name, { uid: Number(uid), gid: Number(gid), home }] as const,
  );
  const groups = (await rows('/etc/group')).map(([name = '', , gid]) => [name, Number(gid)] as const);
  return { users: new Map(users), groups: new Map(groups) };
}

export function findUser(accounts: Accounts, name: string): User {
  const user = accounts.users.get(name);
  if (!user) {
    throw new Failure(`there is no user "${name}" in /etc/passwd`);
  }
  return user;
}

export function resolveOwner(accounts: Accounts, owner: { user: string; group: string }): { uid: number; gid: number } {
  const gid = /^\d+$/.test(owner.group) ? Number(owner.group) : accounts.groups.get(owner.group);
  if (gid === undefined) {
    throw new Failure(`there is no group "${owner.group}" in /etc/group`);
  }
  return { uid: /^\d+$/.test(owner.user) ? Number(owner.user) : findUser(accounts, owner.user).uid, gid };
}
