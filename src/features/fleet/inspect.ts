// Runs on a host that is no node yet: what init or join would say of it, with the files that it is about to get.
import { basename } from 'node:path';
import * as z from 'zod';
import { compareText } from '../../base/text.ts';
import { clusterSettingsOf } from '../../model/config/schema.ts';
import { paths } from '../../model/paths.ts';
import { parseSources, readHostSources } from '../../runtime/config/load.ts';
import { clusterSchema, roleSchema } from '../../runtime/state.ts';
import { sayHello } from '../certificates/hello.ts';
import { chooseAddress, chooseName, unfinishedSetup } from '../enrolment/setup.ts';
import { findTraces, requireNoTraces } from '../enrolment/setup-traces.ts';
import { type CheckResult, preflight } from '../preflight/preflight.ts';
import { OWN_FILE, START_FILE } from './script.ts';

export const questionSchema = z.object({
  role: roleSchema,
  own: z.string(),
  start: z.string(),
  /** For a cluster that exists: its settings, and the address of a server that is up. */
  cluster: clusterSchema.omit({ gossipKeys: true }).optional(),
  server: z.string().optional(),
});
export type Question = z.output<typeof questionSchema>;

export interface Inspection {
  readonly name: string;
  readonly address: string;
  readonly checks: readonly CheckResult[];
}

export async function inspect({ role, own, start, cluster, server: at }: Question): Promise<Inspection> {
  const present = (await readHostSources()).filter(({ name }) => name !== OWN_FILE && name !== START_FILE);
  const dropIns = [
    ...present.filter(({ name }) => name !== paths.config),
    { name: OWN_FILE, text: own },
    { name: START_FILE, text: start },
  ].sort((one, other) => compareText(basename(one.name), basename(other.name)));
  const config = await parseSources([...dropIns, ...present.filter(({ name }) => name === paths.config)]);
  const resuming = (await unfinishedSetup()) !== undefined;
  requireNoTraces(await findTraces(config), resuming);
  const server = at ? { address: at, time: (await sayHello(at).catch(() => undefined))?.time } : undefined;
  return {
    name: chooseName(config),
    checks: await preflight({ role, config, cluster, server, resuming }),
    address: await chooseAddress(config, cluster ?? clusterSettingsOf(config), at ? [at] : undefined),
  };
}
