import * as z from 'zod';
import type { KubernetesObject } from '../../../base/clients/kubernetes-types.ts';
import { DAEMON_UNIT } from '../../../model/program.ts';
import {
  absolutePath,
  account,
  accountName,
  coversOwnState,
  FILE_LIMIT,
  managedPath,
  mode,
  unitName,
} from './fields.ts';

const TOO_LARGE = `is larger than the limit of ${FILE_LIMIT / 1024} KiB`;
const text = z.string().refine((value) => Buffer.byteLength(value) <= FILE_LIMIT, TOO_LARGE);
const owner = { user: account.optional(), group: account.optional() };
const overwrite = z.boolean().optional().describe('False leaves alone whatever is at the path already.');
const leafPath = managedPath.refine((path) => !coversOwnState(path), "would hide holdfast's own folders");

export const fileSchema = z
  .strictObject({
    path: leafPath,
    contents: text.optional().describe('The file as text.'),
    base64: z
      .string()
      .refine((value) => value.length % 4 === 0 && /^[A-Za-z0-9+/]*={0,2}$/.test(value), 'is not base64')
      .refine((value) => Buffer.byteLength(value, 'base64') <= FILE_LIMIT, TOO_LARGE)
      .optional()
      .describe('The file as bytes.'),
    mode: mode.optional(),
    ...owner,
    overwrite,
  })
  .refine((file) => file.contents === undefined || file.base64 === undefined, 'has both contents and base64');

export const directorySchema = z.strictObject({ path: managedPath, mode: mode.optional(), ...owner });

export const linkSchema = z.strictObject({
  path: leafPath,
  target: z
    .string()
    .min(1)
    .max(1024)
    .refine((target) => !/\p{Cc}/u.test(target), 'contains a control character'),
  overwrite,
});

const dropinSchema = z.strictObject({
  name: z.string().regex(/^[A-Za-z0-9_][A-Za-z0-9_.@:+-]{0,190}\.conf$/, 'must be a plain file name ending in .conf'),
  contents: text,
});

export const unitSchema = z
  .strictObject({
    name: unitName,
    contents: text.optional(),
    enabled: z.boolean().optional(),
    mask: z.boolean().optional(),
    dropins: z.array(dropinSchema).max(50).optional(),
  })
  .refine(
    ({ name, contents, enabled, mask }) =>
      !/^holdfast(-.+)?\.service$/.test(name) || (contents === undefined && enabled === undefined && !mask),
    { path: ['name'], error: "is one of holdfast's own units, which take drop-ins only" },
  );

const restartable = unitName.refine(
  (name) => name !== DAEMON_UNIT,
  'the daemon cannot restart itself in mid-update; use "reboot: true"',
);

export const ruleSchema = z
  .strictObject({
    path: absolutePath.optional().describe('A file, or a directory with all that is in it.'),
    unit: unitName.optional().describe('A unit with its drop-ins.'),
    sshKeys: z.literal(true).optional().describe('Any change of SSH keys.'),
    reload: z.array(restartable).max(20).optional(),
    restart: z.array(restartable).max(20).optional(),
    drain: z.boolean().optional(),
    reboot: z.boolean().optional(),
  })
  .refine(
    (rule) => [rule.path, rule.unit, rule.sshKeys].filter(Boolean).length === 1,
    'needs exactly one of path, unit and sshKeys',
  );

export const rulesSchema = z
  .array(ruleSchema)
  .max(200)
  .describe('What a change needs in order to take effect. A rule with no action means that it needs nothing.');

/** These end up in GRUB's script and in a shell file, so nothing that either treats specially gets through. */
export const kernelArgumentSchema: z.ZodString = z
  .string()
  .regex(/^[A-Za-z0-9_.,:=/@+%^!-]{1,512}$/, 'must be one argument, without spaces, quotes or any of $ ; \\ # & |');

export const sshKeySchema: z.ZodString = z
  .string()
  .max(16384)
  .refine((key) => !/\p{Cc}/u.test(key), 'must be one line')
  .refine((key) => /(^|\s)(ssh-|ecdsa-|sk-)\S+ +\S+/.test(key), 'is not an SSH public key');

const sysctlKey = z.string().regex(/^[a-z]+([./][A-Za-z0-9_:@-]+)+$/, 'is not the name of a sysctl');
const sysctlValue = z.union([z.string().regex(/^[ -~\t]{1,1024}$/, 'must be one line of text'), z.int()]);

export const configSpecSchema = z.strictObject({
  files: z.array(fileSchema).max(500).optional(),
  directories: z.array(directorySchema).max(500).optional(),
  links: z.array(linkSchema).max(500).optional(),
  units: z.array(unitSchema).max(200).optional(),
  sysctls: z.record(sysctlKey, sysctlValue).optional(),
  kernelModules: z
    .array(z.string().regex(/^[A-Za-z0-9_][A-Za-z0-9_-]{0,63}$/, 'is not the name of a kernel module'))
    .max(200)
    .optional(),
  kernelArguments: z.array(kernelArgumentSchema).max(100).optional(),
  sshKeys: z
    .array(z.strictObject({ user: accountName, keys: z.array(sshKeySchema).max(500) }))
    .max(100)
    .optional(),
  disruption: rulesSchema.optional(),
});

export type ConfigSpec = z.infer<typeof configSpecSchema>;
export type FileSpec = z.infer<typeof fileSchema>;
export type UnitSpec = z.infer<typeof unitSchema>;
export type Rule = z.infer<typeof ruleSchema>;

/** The spec is as the API holds it. `kubectl` can store what holdfast would refuse, so rendering checks it again. */
export interface MachineConfig extends KubernetesObject {
  readonly spec?: unknown;
}
