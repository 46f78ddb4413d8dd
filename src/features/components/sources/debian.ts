import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { runCommand, tryCommand } from '../../../base/command.ts';
import { Failure } from '../../../base/errors.ts';
import { exists, listFolder } from '../../../base/files.ts';
import { MINUTE } from '../../../base/time.ts';
import { matchesVersion } from '../../../runtime/store/versions.ts';
import { proxyVariables } from './proxy.ts';
import type { SourceContext } from './source.ts';

export interface Unpacked {
  readonly version: string;
  readonly origin: string;
  /** The packages' files, as they would lie under "/". */
  readonly root: string;
}

export const KEYRING = '/usr/share/keyrings/debian-archive-keyring.gpg';
/** Debian 14 and 13, whose programs in pure Go still run on Debian 12's C library. */
const NEWER_SUITES = ['forky', 'trixie'];
const OWN_LISTS = ['present', 'own'];
/** Debian 13's runc needs glibc 2.38. The sandbox image takes busybox's version, and gains nothing from a later one. */
const OWN_FIRST = ['runc', 'busybox-static'];

/** "1:1.35.0-4+b1" and "1.6.20~ds1-1" are the upstream releases 1.35.0 and 1.6.20. */
export function upstreamVersion(packageVersion: string): string | undefined {
  return /^(?:\d+:)?(\d+\.\d+\.\d+)/.exec(packageVersion.trim())?.[1];
}

/**
 * Unpacks packages without installing them, from the newest Debian in which the first has the wanted version, or else
 * from the distribution. apt checks their signatures, and the host's package lists are left as they are.
 */
export async function unpackPackages(
  names: readonly string[],
  wanted: string | undefined,
  context: SourceContext,
): Promise<Unpacked> {
  const [first = ''] = names;
  const offered = new Map<string, string>();
  for (const lists of OWN_FIRST.includes(first) ? [...OWN_LISTS, ...NEWER_SUITES] : [...NEWER_SUITES, ...OWN_LISTS]) {
    // Fresh lists of the same distribution would offer the same release.
    if (lists === 'own' && offered.has('present')) {
      continue;
    }
    const options = lists === 'present' ? [] : await privateLists(lists, context);
    if (options === undefined) {
      continue;
    }
    const { stdout } = await tryCommand(['apt-cache', ...options, 'show', '--no-all-versions', first]);
    const packageVersion = /^Version: (\S+)/m.exec(stdout)?.[1] ?? '';
    const version = upstreamVersion(packageVersion);
    if (version === undefined) {
      continue;
    }
    if (!matchesVersion(version, wanted)) {
      offered.set(lists, version);
      continue;
    }
    const root = await downloadAndUnpack(names, options, context);
    if (root !== undefined) {
      return { version, root, origin: `the package ${first} ${packageVersion}` };
    }
  }
  const found = offered.size > 0 ? `; it offers ${[...new Set(offered.values())].join(' and ')}` : '';
  throw new Failure(`apt cannot download ${[first, wanted].join(' ').trim()}${found}`, {
    fix: 'Check that "apt-get update" works, choose an offered version, or use the official source.',
  });
}

async function downloadAndUnpack(
  names: readonly string[],
  options: readonly string[],
  { scratch, signal, proxy }: SourceContext,
): Promise<string | undefined> {
  const cwd = join(scratch, `deb-${names[0]}`);
  await mkdir(cwd, { recursive: true });
  const download = ['apt-get', ...options, '-o', 'APT::Sandbox::User=root', 'download', ...names];
  // Stale lists name files that the mirror has dropped; the next attempt has fresh ones.
  if ((await tryCommand(download, { cwd, signal, env: proxyVariables(proxy), timeout: 10 * MINUTE })).code !== 0) {
    return undefined;
  }
  const root = join(cwd, 'root');
  for (const file of (await listFolder(cwd)).filter((name) => name.endsWith('.deb'))) {
    await runCommand(['dpkg-deb', '--extract', join(cwd, file), root], { signal, timeout: 5 * MINUTE });
  }
  return root;
}

/** Fetches package lists into the scratch folder, and gives the options that make apt use them. */
async function privateLists(suite: string, { scratch, signal, proxy }: SourceContext): Promise<string[] | undefined> {
  const folder = join(scratch, `apt-${suite}`);
  const settings = [`Dir::State::Lists=${folder}/lists`, `Dir::Cache=${folder}`, 'Dir::State::Status=/dev/null'];
  if (suite !== 'own') {
    settings.push(`Dir::Etc::SourceList=${folder}/sources.list`, 'Dir::Etc::SourceParts=/dev/null');
  }
  const options = [...settings, 'APT::Sandbox::User=root'].flatMap((setting) => ['-o', setting]);
  if (await exists(folder)) {
    return options;
  }
  const mirror = suite === 'own' ? '' : await debianMirror();
  if (mirror === undefined) {
    return undefined;
  }
  await mkdir(join(folder, 'lists/partial'), { recursive: true });
  await writeFile(join(folder, 'sources.list'), `deb [signed-by=${KEYRING}] ${mirror} ${suite} main\n`);
  // One unreachable third-party source fails the command, yet leaves the other lists usable.
  await tryCommand(['apt-get', ...options, 'update'], { signal, env: proxyVariables(proxy), timeout: 5 * MINUTE });
  return options;
}

/** The Debian mirror that this host already uses. Other distributions have none. */
export async function debianMirror(): Promise<string | undefined> {
  if (!(await exists(KEYRING))) {
    return undefined;
  }
  const targets = await runCommand(['apt-get', 'indextargets', '--no-release-info', '--format', '$(REPO_URI)']);
  return targets.split('\n').find((address) => /\/debian(\.list)?\/$/.test(address));
}
