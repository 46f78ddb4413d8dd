import { isUtf8 } from 'node:buffer';
import * as z from 'zod';
import { accountName, BadField, type FieldPath, formatMode, mode, modeBits, parseAt } from '../resources/fields.ts';
import {
  type ConfigSpec,
  directorySchema,
  type FileSpec,
  fileSchema,
  kernelArgumentSchema,
  linkSchema,
  sshKeySchema,
  type UnitSpec,
  unitSchema,
} from '../resources/machine-config.ts';
import { decodeContents } from './data-url.ts';

/** Drops nulls, empty strings, empty lists and empty maps, which generated manifests use to mean "not set". */
export function withoutBlanks(value: unknown): unknown {
  if (Array.isArray(value)) {
    // An item keeps its place, so that errors give the index that the user sees.
    return value.length > 0 ? value.map((item) => withoutBlanks(item) ?? item) : undefined;
  }
  if (typeof value === 'object' && value !== null) {
    const fields = Object.entries(value).map(([key, field]) => [key, withoutBlanks(field)]);
    const kept = fields.filter(([, field]) => field !== undefined);
    return kept.length > 0 ? Object.fromEntries(kept) : undefined;
  }
  return value === null || value === '' ? undefined : value;
}

export function refused(reason: string): z.ZodOptional<z.ZodNever> {
  return z.never(`is not supported: ${reason}`).optional();
}

const NO_FETCH = 'holdfast fetches nothing; put the content in the manifest';
const NO_IMAGE = "holdfast does not manage the host's OS image or packages";
const NO_DISKS = 'holdfast does not partition, encrypt or format disks';
const NO_ACCOUNTS = 'holdfast sets SSH keys, and does not create or change accounts';

// Ignition's own modes are decimal, so a quoted one without a leading zero could be meant either way.
const ignitionMode = mode.refine(
  (value) => typeof value === 'number' || value.startsWith('0'),
  'could be decimal or octal; write a number, such as 420, or a leading zero, as in 0644',
);
const who = z.strictObject({ id: z.int().optional(), name: accountName.optional() }).optional();
const node = {
  path: z.string(),
  filesystem: z.literal('root', 'is not supported: only the root file system can be written').optional(),
  overwrite: z.boolean().optional(),
  user: who,
  group: who,
};
const file = z.strictObject({
  ...node,
  mode: ignitionMode.optional(),
  append: z.literal(false, 'is not supported: an append cannot be repeated or undone safely').optional(),
  contents: z
    .strictObject({
      source: z.string().optional(),
      compression: z.string().optional(),
      verification: z.strictObject({ hash: z.string() }).optional(),
      httpHeaders: refused(NO_FETCH),
      inline: refused('that is Butane syntax; run the file through butane first'),
    })
    .optional(),
});
const link = z.strictObject({
  ...node,
  target: z.string(),
  hard: z.literal(false, 'is not supported: only symbolic links are').optional(),
});
const unit = z.strictObject({
  name: z.string(),
  contents: z.string().optional(),
  enable: z.boolean().optional(),
  enabled: z.boolean().optional(),
  mask: z.boolean().optional(),
  dropins: z.array(z.strictObject({ name: z.string(), contents: z.string().default('') })).optional(),
});
const user = z
  .object({ name: accountName, sshAuthorizedKeys: z.array(z.string().nullable()).optional() })
  .catchall(refused(NO_ACCOUNTS));

const ignitionSchema = z.strictObject({
  ignition: z.strictObject({
    version: z.string().regex(/^(2\.2|3\.[0-6])\.0$/, 'must be 2.2.0, or from 3.0.0 to 3.6.0'),
    config: refused(NO_FETCH),
    security: refused(NO_FETCH),
    proxy: refused(NO_FETCH),
    // These only bound fetches, of which there are none.
    timeouts: z.unknown().optional(),
  }),
  storage: z
    .strictObject({
      files: z.array(file).max(500).optional(),
      directories: z.array(z.strictObject({ ...node, mode: ignitionMode.optional() })).optional(),
      links: z.array(link).optional(),
      disks: refused(NO_DISKS),
      raid: refused(NO_DISKS),
      luks: refused(NO_DISKS),
      filesystems: refused(NO_DISKS),
    })
    .optional(),
  systemd: z.strictObject({ units: z.array(unit) }).optional(),
  networkd: z.strictObject({ units: z.array(unit.pick({ name: true, contents: true, dropins: true })) }).optional(),
  passwd: z.strictObject({ users: z.array(user).optional(), groups: refused(NO_ACCOUNTS) }).optional(),
  kernelArguments: refused("use the MachineConfig's spec.kernelArguments"),
});

const specSchema = z.strictObject({
  config: ignitionSchema.optional(),
  kernelArguments: z.array(z.string().nullable()).optional(),
  fips: z.literal(false, 'is not supported: FIPS mode is chosen when the OS is installed').optional(),
  kernelType: z.literal('default', `is not supported: ${NO_IMAGE}`).optional(),
  osImageURL: refused(NO_IMAGE),
  baseOSExtensionsContainerImage: refused(NO_IMAGE),
  extensions: refused(NO_IMAGE),
});

type Ignition = z.infer<typeof ignitionSchema>;
const CONFIG = ['spec', 'config'];

function placement(item: Omit<z.infer<typeof file>, 'contents' | 'append'>): object {
  return {
    path: item.path.replace(/(?<=.)\/$/, ''),
    mode: item.mode === undefined ? undefined : formatMode(modeBits(item.mode)),
    user: item.user?.id ?? item.user?.name,
    group: item.group?.id ?? item.group?.name,
  };
}

/** Only false is carried over, so that a manifest which does not ask for it keeps its rendered name. */
function keeping(overwrite: boolean | undefined): object {
  return overwrite === false ? { overwrite } : {};
}

/** Before 3.6.0, Ignition sets no setuid, setgid or sticky bit. Each that is left out gives a warning. */
function asIgnitionWrites(config: Ignition | undefined, warn: (warning: BadField) => void): Ignition['storage'] {
  if (!config?.storage || config.ignition.version === '3.6.0') {
    return config?.storage;
  }
  const plain = <Item extends Pick<z.infer<typeof file>, 'mode'>>(list: string, items: Item[] | undefined) =>
    items?.map((item, index) => {
      const bits = modeBits(item.mode ?? 0);
      if (bits <= 0o777) {
        return item;
      }
      const problem = `is taken as ${formatMode(bits & 0o777)}: setuid, setgid and sticky bits need ignition.version 3.6.0`;
      warn(new BadField([...CONFIG, 'storage', list, index, 'mode'], problem));
      return { ...item, mode: bits & 0o777 };
    });
  const { files, directories } = config.storage;
  return { ...config.storage, files: plain('files', files), directories: plain('directories', directories) };
}

function convertStorage(storage: Ignition['storage']): ConfigSpec {
  const at = (list: string, index: number): FieldPath => [...CONFIG, 'storage', list, index];
  let total = 0;
  return {
    files: storage?.files?.map((item, index) => {
      const bytes = decodeContents(item.contents ?? {}, [...at('files', index), 'contents']);
      total += bytes.length;
      if (total > 1024 * 1024) {
        throw new BadField([...at('files', index), 'contents'], 'takes the files past the limit of 1 MiB in all');
      }
      const plain = isUtf8(bytes) && !/(?![\t\n\r])\p{Cc}/u.test(bytes.toString());
      const body = plain ? { contents: bytes.toString() } : { base64: bytes.toString('base64') };
      return parseAt(fileSchema, { ...placement(item), ...keeping(item.overwrite), ...body }, at('files', index));
    }),
    directories: storage?.directories?.map((item, index) =>
      parseAt(directorySchema, placement(item), at('directories', index)),
    ),
    links: storage?.links?.map(({ path, target, user, group, overwrite }, index) => {
      if ([user, group].some((owner) => owner && owner.id !== 0 && owner.name !== 'root')) {
        throw new BadField([...at('links', index), user ? 'user' : 'group'], 'is not supported: links belong to root');
      }
      return parseAt(linkSchema, { path, target, ...keeping(overwrite) }, at('links', index));
    }),
  };
}

function networkFiles(networkd: Ignition['networkd']): FileSpec[] {
  return (networkd?.units ?? []).flatMap(({ name, contents, dropins = [] }, index) => {
    const own = contents === undefined ? [] : [{ path: name, contents }];
    const added = dropins.map((dropin) => ({ path: `${name}.d/${dropin.name}`, contents: dropin.contents }));
    return [...own, ...added].map(({ path, contents }) =>
      parseAt(fileSchema, { path: `/etc/systemd/network/${path}`, contents }, [...CONFIG, 'networkd', 'units', index]),
    );
  });
}

function convertUnits(systemd: Ignition['systemd']): UnitSpec[] | undefined {
  return systemd?.units.map(({ enable, ...rest }, index) => {
    const at = [...CONFIG, 'systemd', 'units', index];
    // Version 2's "enable: false" only means that nothing was asked for.
    return parseAt(unitSchema, { ...rest, enabled: rest.enabled ?? (enable || undefined) }, at);
  });
}

/** Turns the spec of OpenShift's MachineConfig into holdfast's. What has no counterpart is refused by name. */
export function convertIgnition(value: unknown, warn: (warning: BadField) => void): ConfigSpec {
  const { config, kernelArguments } = parseAt(specSchema, withoutBlanks(value) ?? {}, ['spec']);
  const storage = convertStorage(asIgnitionWrites(config, warn));
  const converted: ConfigSpec = {
    ...storage,
    files: [...(storage.files ?? []), ...networkFiles(config?.networkd)],
    units: convertUnits(config?.systemd),
    sshKeys: config?.passwd?.users?.map(({ name, sshAuthorizedKeys = [] }, index) => ({
      user: name,
      keys: sshAuthorizedKeys.flatMap((text, keyIndex) =>
        // The installer puts several keys, with a line break after each, in one item.
        (text ?? '')
          .split('\n')
          .map((line) => line.trim())
          .filter((line) => line !== '' && !line.startsWith('#'))
          .map((key) =>
            parseAt(sshKeySchema, key, [...CONFIG, 'passwd', 'users', index, 'sshAuthorizedKeys', keyIndex]),
          ),
      ),
    })),
    kernelArguments: kernelArguments?.flatMap((text, index) =>
      (text?.match(/\S+/g) ?? []).map((word) =>
        parseAt(kernelArgumentSchema, word, ['spec', 'kernelArguments', index]),
      ),
    ),
  };
  return { ...converted, files: converted.files?.length ? converted.files : undefined };
}

const IGNITION_LISTS: Readonly<Record<string, readonly string[]>> = {
  files: ['storage', 'files'],
  directories: ['storage', 'directories'],
  units: ['systemd', 'units'],
  sshKeys: ['passwd', 'users'],
};

/** Where a field of the converted spec stood in the manifest. */
export function ignitionField(field: FieldPath): FieldPath {
  const [, list = '', index = 0, last = ''] = field;
  const place = IGNITION_LISTS[String(list)];
  const isOwner = last === 'user' || last === 'group';
  const inner = list === 'sshKeys' ? ['name'] : [last, ...(isOwner ? ['name'] : [])];
  return place ? [...CONFIG, ...place, index, ...inner] : field;
}
