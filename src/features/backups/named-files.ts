// A config can name files, such as an audit policy, without which a program does not start.
import { readFile, stat } from 'node:fs/promises';
import { dirname, isAbsolute, resolve } from 'node:path';
import { parseAllDocuments } from 'yaml';
import * as z from 'zod';
import { isRecord } from '../../base/data.ts';
import { messageOf } from '../../base/errors.ts';
import { isWithin } from '../../base/files.ts';
import { MiB } from '../../base/input.ts';
import { checkLength } from '../../base/yaml-limits.ts';
import type { Config } from '../../model/config/schema.ts';
import { paths } from '../../model/paths.ts';

export const namedFileSchema = z.object({ path: z.string().startsWith('/'), mode: z.int(), content: z.base64() });
export type NamedFile = z.output<typeof namedFileSchema>;

const LARGEST = 4 * MiB;
/** Of the kernel, of the distribution, or made again by holdfast. */
const NOT_CARRIED = [
  ...['/proc', '/sys', '/dev', '/run', '/var/run', '/var/log', paths.hosts, '/etc/resolv.conf'],
  ...['/bin', '/sbin', '/lib'],
  ...['bin', 'sbin', 'lib', 'share'].map((name) => `/usr/${name}`),
  ...[paths.programs, paths.store, paths.sharedStore, paths.releases],
];
const OUTPUT = /^(--)?(audit-log-path|log[-_]file|log-outputs|lock-file|write-config-to)$/;
const INPUT_FLAG = /(file|config)$/;
/** Within a file, only such keys name another. Else the word "services" in /etc/policy.yaml would name /etc/services. */
const FILE_KEY = /(path|file|config|certificate|authority|-key)$/i;

function isCarried(path: string): boolean {
  return !NOT_CARRIED.some((folder) => isWithin(path, folder));
}

/** The files that flags name as a program's input. A program does not start without them. */
export function requiredFiles({ programs }: Config): { readonly flag: string; readonly path: string }[] {
  return Object.entries(programs).flatMap(([program, { extraArgs }]) =>
    Object.entries(extraArgs)
      .filter(([flag]) => INPUT_FLAG.test(flag) && !OUTPUT.test(flag))
      .flatMap(([flag, values]) => values.map((path) => ({ flag: `${program}'s ${flag}`, path })))
      .filter(({ path }) => /^\/[^,]*$/.test(path) && isCarried(path) && !isWithin(path, paths.pki)),
  );
}

/** Every plain file that the programs' settings name, and those that such a file names in turn, as a kubeconfig does. */
export async function collectNamedFiles(
  settings: unknown,
  warn: (message: string) => void,
): Promise<readonly NamedFile[]> {
  // One flag may name several, as in "a.crt,a.key:example.org".
  const wanted = new Set(textsIn(settings).flatMap(({ text }) => [text, ...text.split(/[,:=]/)].filter(isAbsolute)));
  const files: NamedFile[] = [];
  for (const path of wanted) {
    // Most of these texts are no path at all, and fail in many ways.
    const found = isCarried(resolve(path)) ? await stat(path).catch(() => undefined) : undefined;
    if (found?.isFile() && found.size > LARGEST) {
      warn(`${path} is over ${LARGEST / MiB} MiB, so it is not in the backup`);
    } else if (found?.isFile()) {
      const content = await readFile(path);
      files.push({ path: resolve(path), mode: found.mode & 0o777, content: content.toString('base64') });
      for (const { text } of textsIn(settingsIn(content, path, warn)).filter(({ key }) => FILE_KEY.test(key))) {
        wanted.add(resolve(dirname(path), text));
      }
    }
  }
  return files;
}

function settingsIn(content: Buffer, path: string, warn: (message: string) => void): unknown[] {
  const text = content.includes(0) ? '' : content.toString();
  try {
    checkLength(text, path);
  } catch (error) {
    warn(`${messageOf(error)}, so it is in the backup without any files that it names`);
    return [];
  }
  // The parser's check of keys compares each with every other.
  const documents = parseAllDocuments(text, { logLevel: 'silent', uniqueKeys: false });
  try {
    return documents.map((document): unknown => document.toJS()).filter(isRecord);
  } catch {
    return [];
  }
}

function textsIn(value: unknown, key = '', depth = 0): { key: string; text: string }[] {
  if (typeof value === 'string') {
    return [{ key, text: value }];
  }
  // YAML's aliases can make a value contain itself.
  const entries = typeof value === 'object' && value !== null && depth < 16 ? Object.entries(value) : [];
  return entries.flatMap(([name, inner]) => (OUTPUT.test(name) ? [] : textsIn(inner, name, depth + 1)));
}
