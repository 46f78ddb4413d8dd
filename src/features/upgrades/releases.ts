import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { runCommand, tryCommand } from '../../base/command.ts';
import { Failure, messageOf } from '../../base/errors.ts';
import { exists, listFolder, removeDurably, writeDurably } from '../../base/files.ts';
import { MINUTE, sleep } from '../../base/time.ts';
import { paths } from '../../model/paths.ts';
import type { Member } from '../../runtime/members.ts';
import { activateRelease, CURRENT_RELEASE, copyRelease } from '../../runtime/release.ts';
import { type AnswerOf, Refusal, Unavailable } from '../../runtime/routes/call.ts';
import { callServer } from '../../runtime/routes/call-peer.ts';
import { FORGET_POLICIES } from '../network-policy/going-back.ts';
import { releaseFiles } from './routes.ts';

const RELEASE_NAME = /^(\d+\.\d+\.\d+[-.\w]*)-[0-9a-f]{12}$/;

/** The release of this daemon, which is not the one that the link names while a switch is under way. */
export function runningRelease(): string {
  return basename(dirname(dirname(fileURLToPath(import.meta.url))));
}

function folderOf(release: string): string {
  if (!RELEASE_NAME.test(release)) {
    throw new Refusal(`"${release.slice(0, 80)}" is not the name of a holdfast release`);
  }
  return join(paths.releases, release);
}

function hasRelease(release: string): Promise<boolean> {
  return exists(join(folderOf(release), 'bin/holdfast'));
}

/** A release, for another node. */
export async function packRelease(release: string): Promise<AnswerOf<typeof releaseFiles>> {
  if (!(await hasRelease(release))) {
    throw new Refusal(`it does not have holdfast ${release}`);
  }
  const dist = join(folderOf(release), 'dist');
  const files: Record<string, string> = {};
  for (const name of await listFolder(dist)) {
    files[name] = await readFile(join(dist, name), 'base64');
  }
  return { files };
}

/** Gets a release from the first server that has it. Its name ends in its checksum. */
export async function obtainRelease(release: string, servers: readonly Member[], signal: AbortSignal): Promise<void> {
  const failures = new Map<string, unknown>();
  for (const { name, address } of servers) {
    if (!(await hasRelease(release))) {
      await download(release, address, signal).catch((error: unknown) => failures.set(name, error));
    }
  }
  if (!(await hasRelease(release))) {
    const told = [...failures].map(([name, error]) => `${name}: ${messageOf(error)}`).join('; ');
    const allRefused = failures.size > 0 && [...failures.values()].every((error) => error instanceof Refusal);
    throw new (allRefused ? Failure : Unavailable)(`cannot get holdfast ${release} from a server (${told})`);
  }
  // It may need a newer Node than this host has.
  await runCommand([join(folderOf(release), 'bin/node'), join(folderOf(release), 'dist/cli.js'), '--version'], {
    signal,
  });
}

async function download(release: string, address: string, signal: AbortSignal): Promise<void> {
  const { files } = await callServer(address, releaseFiles, { name: release }, { signal });
  const incoming = join(paths.releases, '.incoming');
  await rm(incoming, { recursive: true, force: true });
  await mkdir(incoming);
  try {
    for (const [name, content] of Object.entries(files)) {
      await writeFile(join(incoming, name), content, 'base64');
    }
    if ((await copyRelease(incoming, RELEASE_NAME.exec(release)?.[1])) !== release) {
      throw new Refusal('what it sent does not match the checksum in the name');
    }
  } finally {
    await rm(incoming, { recursive: true });
  }
}

/** A daemon that cannot start cannot roll itself back, so a unit outside it makes the switch and undoes it. */
export function guardFor(release: string): string {
  const afterwards = release.startsWith('0.1.') ? FORGET_POLICIES : ':';
  return `
ln -sfn "$2" "$1.new" && mv -T "$1.new" "$1" && systemctl restart holdfast.service && { ${afterwards}; exit 0; }
touch "$4" && ln -sfn "$3" "$1.new" && mv -T "$1.new" "$1" && systemctl restart holdfast.service`;
}

/** Returns only in a daemon of that release: any other is replaced while it waits here, and its successor asks again. */
export async function switchRelease(release: string, signal: AbortSignal): Promise<void> {
  const failedMark = `${folderOf(release)}.did-not-start`;
  if (runningRelease() === release) {
    await activateRelease(release);
    return;
  }
  if (await exists(failedMark)) {
    await removeDurably(failedMark);
    throw new Failure(`the daemon of holdfast ${release} did not start; see "journalctl -u holdfast"`);
  }
  const words = [CURRENT_RELEASE, release, runningRelease(), failedMark];
  await runGuard(guardFor(release), words, `holdfast ${release}`, signal);
}

// The first line waits for a start that is under way, which the guard of the release would otherwise take for failed.
// What is put back may be a link or a whole program, so it is kept under a second name.
const NODE_GUARD = `
systemctl start holdfast.service || exit
ln -Pf "$1" "$1.old" && ln -sfn "$2" "$1.new" && mv -T "$1.new" "$1" || exit
systemctl restart holdfast.service && exec rm "$1.old"
touch "$3" && mv -T "$1.old" "$1" && systemctl restart holdfast.service`;

/** Restarts the daemon with its bin/node linked to the target, and so never returns. */
export function switchNode(target: string, failedMark: string, signal: AbortSignal): Promise<never> {
  return runGuard(NODE_GUARD, [join(folderOf(runningRelease()), 'bin/node'), target, failedMark], target, signal);
}

async function runGuard(script: string, words: readonly string[], into: string, signal: AbortSignal): Promise<never> {
  // In a file, since systemd garbles the "$" in a transient unit's command line if it reloads before it starts the unit.
  const file = join(paths.run, 'switch.sh');
  await writeDurably(file, script, 0o600);
  const guard = ['sh', file, ...words];
  const unit = ['--quiet', '--collect', '--description=holdfast release switch'];
  const { code, stderr } = await tryCommand(['systemd-run', ...unit, ...guard]);
  // On a busy host the restart ends systemd-run, which is in the daemon's cgroup, before it has heard that the guard runs.
  if (code !== undefined && code !== 0) {
    throw new Failure(`cannot start the switch to ${into}: ${stderr.trim()}`);
  }
  await sleep(MINUTE, signal);
  throw new Failure(`the daemon was not restarted into ${into}`);
}
