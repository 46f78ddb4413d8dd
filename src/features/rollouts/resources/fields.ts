import * as z from 'zod';
import { BadInput } from '../../../base/errors.ts';
import { isWithin } from '../../../base/files.ts';
import { paths } from '../../../model/paths.ts';

export const FILE_LIMIT: number = 512 * 1024;

const OWN_FOLDERS = [paths.state, paths.run, '/etc/holdfast', '/opt/holdfast'];
const PASSING_FOLDERS = ['/proc', '/sys', '/dev', '/run', '/var/run'];

/** Why no config may manage this absolute path, if there is a reason. */
export function whyReserved(path: string): string | undefined {
  const own = OWN_FOLDERS.find((folder) => isWithin(path, folder));
  if (own) {
    return `is inside holdfast's own state (${own})${own === '/etc/holdfast' ? '; a ClusterConfig sets its config' : ''}`;
  }
  if (path === paths.hosts) {
    return 'is where holdfast keeps the names of the nodes';
  }
  if (/^\/etc\/systemd\/system\/holdfast(-[^/]+)?\.service$/.test(path)) {
    return "is one of holdfast's own units, which take drop-ins only";
  }
  const passing = PASSING_FOLDERS.find((folder) => isWithin(path, folder));
  return passing && `is under ${passing}, which does not outlast a reboot`;
}

/** Whether a file or link at this path would hide holdfast's own folders. */
export function coversOwnState(path: string): boolean {
  return [...OWN_FOLDERS, paths.units].some((folder) => isWithin(folder, path));
}

function whyMalformed(path: string): string | undefined {
  const parts = path.split('/').slice(1);
  if (!path.startsWith('/')) {
    return 'is not an absolute path';
  }
  if (parts.includes('..')) {
    return 'contains ".."';
  }
  if (/\p{Cc}/u.test(path)) {
    return 'contains a control character';
  }
  if (parts.some((part) => part === '' || part === '.')) {
    return 'has an empty or "." part';
  }
  return parts.some((part) => Buffer.byteLength(part) > 200) ? 'has a part longer than 200 bytes' : undefined;
}

function checkedPath(check: (path: string) => string | undefined): z.ZodString {
  return z
    .string()
    .max(1024)
    .superRefine((path, context) => {
      const reason = check(path);
      if (reason) {
        context.addIssue({ code: 'custom', message: `${JSON.stringify(path.slice(0, 200))} ${reason}` });
      }
    })
    .meta({ pattern: '^/' });
}

export const absolutePath: z.ZodString = checkedPath(whyMalformed);
export const managedPath: z.ZodString = checkedPath((path) => whyMalformed(path) ?? whyReserved(path));

/** A string is octal. A number is the mode's value, which is how YAML's 0644 and JSON's 420 both arrive. */
export function modeBits(mode: number | string): number {
  return typeof mode === 'number' ? mode : Number.parseInt(mode.replace(/^0o/, ''), 8);
}

export function formatMode(bits: number): string {
  return bits.toString(8).padStart(4, '0');
}

export const mode = z.union([z.number(), z.string()], 'is not a mode, such as "0644"').superRefine((value, context) => {
  const text = String(value);
  const valid = typeof value === 'number' ? /^\d+$/.test(text) && value <= 0o7777 : /^(0o?)?[0-7]{3,4}$/.test(text);
  if (!valid) {
    context.addIssue({ code: 'custom', message: `${JSON.stringify(value)} is not a mode, such as "0644"` });
  } else if (typeof value === 'number' && value > 0o777 && /^[0-7]{3}$/.test(text)) {
    const message = `the number ${text} means mode ${formatMode(value)}; write "0${text}" if that is what you mean`;
    context.addIssue({ code: 'custom', message });
  }
});

const ACCOUNT = /^([A-Za-z_][A-Za-z0-9_.-]{0,31}\$?|[0-9]{1,9})$/;
export const accountName: z.ZodString = z.string().regex(ACCOUNT, 'is not a user or group name');
export const account = z.union([accountName, z.int().min(0).max(999_999_999)], 'is neither a name nor a number');

export const unitName: z.ZodString = z
  .string()
  .max(200)
  .regex(
    /^[A-Za-z0-9_-][A-Za-z0-9:_.@\\-]*\.(service|socket|timer|path|mount|automount|swap|target|slice)$/,
    'is not the name of a systemd unit, such as chrony.service',
  );

export const objectName: z.ZodString = z
  .string()
  .max(200)
  .regex(/^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/, 'must be lower-case letters, digits, "-" and "."');

export type FieldPath = readonly PropertyKey[];

export function formatField(path: FieldPath): string {
  return path
    .map((part) => (typeof part === 'number' ? `[${part}]` : `.${String(part)}`))
    .join('')
    .replace(/^\./, '');
}

/** Bad input in one field of a manifest. */
export class BadField extends BadInput {
  readonly field: FieldPath;
  readonly problem: string;

  constructor(field: FieldPath, problem: string) {
    super(field.length > 0 ? `${formatField(field)}: ${problem}` : problem);
    this.field = field;
    this.problem = problem;
  }
}

/** Parses a value that sits at `at` in its manifest, and names the first field that is wrong. */
export function parseAt<T>(shape: z.ZodType<T>, value: unknown, at: FieldPath): T {
  const result = shape.safeParse(value, {
    error: (issue) => (issue.input === undefined ? 'is missing' : undefined),
  });
  if (result.success) {
    return result.data;
  }
  // A misspelt key explains a missing one, so it goes first.
  const { issues } = result.error;
  const issue = issues.find(({ code }) => code === 'unrecognized_keys') ?? issues[0];
  const field = [...at, ...(issue?.path ?? [])];
  if (issue?.code === 'unrecognized_keys') {
    throw new BadField([...field, issue.keys[0] ?? ''], 'is not a field that holdfast knows');
  }
  const cause = issue?.code === 'invalid_key' ? issue.issues[0] : issue;
  throw new BadField(field, (cause?.message ?? 'is wrong').replace(/^Invalid input: /, ''));
}
