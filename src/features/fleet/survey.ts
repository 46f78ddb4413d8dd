// What a host is, read with nothing brought to it and nothing changed.
import { stringify } from 'yaml';
import * as z from 'zod';
import { jsonIn } from '../../base/data.ts';
import { Failure } from '../../base/errors.ts';
import { SECOND } from '../../base/time.ts';
import { versionsSchema } from '../../model/config/components.ts';
import { memberSchema } from '../../runtime/members.ts';
import { clusterSchema } from '../../runtime/state.ts';
import type { Architecture } from '../../runtime/store/catalogue.ts';
import type { Settings } from './file.ts';

const entrySchema = memberSchema.pick({ name: true, role: true, address: true });
export type Entry = z.output<typeof entrySchema>;

const membershipSchema = z.object({
  node: entrySchema.extend({ versions: versionsSchema, retired: z.string().optional() }),
  cluster: z.object(clusterSchema.shape).omit({ gossipKeys: true }),
  members: z.object({ members: z.array(entrySchema) }).transform(({ members }) => members),
  /** The cluster's, in PEM. */
  authority: z.string(),
  release: z.string(),
});
export type Membership = z.output<typeof membershipSchema>;

export interface Facts {
  readonly architecture: Architecture;
  /** The same for two ways to one host. Clones of one image share a machine ID, but not a boot ID. */
  readonly identity: string;
  /** How far its clock is ahead of this machine's, in milliseconds. */
  readonly ahead: number;
  readonly membership: Membership | undefined;
  /** The command that was cut short there. */
  readonly unfinished: 'init' | 'join' | undefined;
  /** The text of the file for its own `config`. */
  readonly own: string | undefined;
  /** Whether a change of that file was cut short. */
  readonly isChanging: boolean;
  readonly hasStartFile: boolean;
}

const setupSchema = z.object({ intent: z.object({ command: z.enum(['init', 'join']) }) });
const ARCHITECTURES: Readonly<Record<string, Architecture>> = { 'Linux x86_64': 'amd64', 'Linux aarch64': 'arm64' };

export function parseSurvey(answer: string, now: number): Facts {
  const found = new Map(
    answer.split('\n').map((line) => {
      const [key = '', encoded = ''] = line.split(' ');
      return [key, Buffer.from(encoded, 'base64').toString()];
    }),
  );
  const json = (key: string): unknown => jsonIn(found.get(key) ?? '');
  const system = found.get('system')?.trim() ?? '';
  const architecture = ARCHITECTURES[system];
  if (!architecture) {
    throw new Failure(`it is ${system}, and a node must be Linux on amd64 or arm64`);
  }
  const records = { node: json('node'), cluster: json('cluster'), members: json('members') };
  const given = { ...records, authority: found.get('authority'), release: found.get('release')?.trim() };
  const membership = found.has('node') ? membershipSchema.safeParse(given) : undefined;
  if (membership?.error) {
    throw new Failure(`it is a node, but its record "${String(membership.error.issues[0]?.path[0])}" cannot be read`, {
      fix: 'See "holdfast status" there.',
    });
  }
  return {
    architecture,
    identity: found.get('identity') ?? '',
    ahead: Number(found.get('time')) * SECOND - now,
    membership: membership?.data,
    unfinished: setupSchema.safeParse(json('setup')).data?.intent.command,
    own: found.get('own'),
    isChanging: found.has('before'),
    hasStartFile: found.has('start'),
  };
}

/** Settings as a host's file holds them. The order in which they were typed changes nothing. */
export function fileText(settings: Settings): string {
  const text = stringify(settings, { compat: 'yaml-1.1', sortMapEntries: true, aliasDuplicateObjects: false });
  return `# Written by "holdfast fleet apply". Make changes in the fleet file.\n${text}`;
}
