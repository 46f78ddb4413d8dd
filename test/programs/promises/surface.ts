// What users and other releases can depend on, each as a list of lines.
import type { Command } from 'commander';
import * as z from 'zod';
import { commands } from '../../../src/app/commands.ts';
import { features } from '../../../src/app/features.ts';
import { CAUSES } from '../../../src/features/explain/causes/catalogue.ts';
import { configSpecSchema } from '../../../src/features/rollouts/resources/machine-config.ts';
import { recordSpecSchema, recordStatusSchema } from '../../../src/features/rollouts/resources/node-record.ts';
import { poolSpecSchema } from '../../../src/features/rollouts/resources/pool.ts';
import { configSchema } from '../../../src/model/config/schema.ts';
import { ports } from '../../../src/model/ports.ts';
import { collections } from '../../../src/model/resources.ts';
import { wholeProgram } from '../../../src/runtime/cli/entry.ts';
import { allChecks, allRoutes, registerFeatures } from '../../../src/runtime/features.ts';
import { nameOf } from '../../../src/runtime/routes/route.ts';

registerFeatures(features);

/** Every command below `parent`, by the words that run it. */
export function commandsOf(parent: Command, prefix = ''): [string, Command][] {
  return parent.commands.flatMap((command) => {
    const path = `${prefix}${command.name()}`;
    return [[path, command], ...commandsOf(command, `${path} `)] as [string, Command][];
  });
}

export async function allCommands(): Promise<[string, Command][]> {
  return commandsOf(await wholeProgram(commands));
}

async function commandLines(): Promise<string[]> {
  return (await allCommands()).flatMap(([path, command]) => {
    // On one line, so that nothing more can come to be needed.
    const needed = [
      ...command.registeredArguments.filter(({ required }) => required).map(() => ' ARGUMENT'),
      ...command.options.filter(({ mandatory }) => mandatory).map(({ long }) => ` needs ${long}`),
    ];
    const flags = command.options.flatMap(({ short, long, required, argChoices }) => {
      const values = required ? (argChoices ?? ['VALUE']).map((value) => ` ${value}`) : [''];
      const spellings = [short, long].filter((flag) => flag !== undefined);
      return spellings.flatMap((flag) => values.map((value) => `${path} ${flag}${value}`));
    });
    return [`${path}${needed.join('')}`, ...flags];
  });
}

interface JsonSchema {
  readonly properties?: Record<string, JsonSchema>;
  readonly items?: JsonSchema;
  readonly anyOf?: JsonSchema[];
  readonly enum?: unknown[];
  readonly default?: unknown;
}

function keysOf(schema: JsonSchema, path: string): string[] {
  const isPlainDefault = schema.default !== undefined && typeof schema.default !== 'object';
  const below = Object.entries(schema.properties ?? {}).flatMap(([key, child]) => {
    const childPath = path === '' ? key : `${path}.${key}`;
    return [childPath, ...keysOf(child, childPath)];
  });
  return [
    ...(schema.enum ?? []).map((value) => `${path}: ${value}`),
    ...(isPlainDefault ? [`${path} is ${schema.default} by default`] : []),
    ...below,
    ...(schema.items ? keysOf(schema.items, `${path}[]`) : []),
    ...(schema.anyOf ?? []).flatMap((choice) => keysOf(choice, path)),
  ];
}

export function schemaLines(schema: z.ZodType, path: string): string[] {
  return keysOf(z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' }) as JsonSchema, path);
}

/** A scenario holds real daemons to these declarations. */
async function routeLines(): Promise<string[]> {
  const routes = (await allRoutes()).flatMap((route) => {
    const callers = [route.allow, route.local && 'root'].filter(Boolean).join(' and ');
    const topKeys = (side: 'request' | 'answer'): string[] =>
      schemaLines(route[side], side).flatMap((line) => (/^\w+\.\w+$/.test(line) ? [`${nameOf(route)} ${line}`] : []));
    return [`${nameOf(route)} on ${route.on ?? 'all'}, for ${callers}`, ...topKeys('request'), ...topKeys('answer')];
  });
  return [...routes.sort(), ...Object.entries(ports).map(([name, port]) => `port ${name} ${port}`)];
}

/** By the name of the file in fixtures/ that holds the promised lines. */
export const SURFACES: Readonly<Record<string, () => Promise<string[]>>> = {
  'commands.txt': commandLines,
  'config-keys.txt': async () => schemaLines(configSchema, ''),
  'resources.txt': async () => [
    ...Object.values(collections).filter((path) => path.includes('holdfast')),
    ...schemaLines(configSpecSchema, 'MachineConfig.spec'),
    ...schemaLines(poolSpecSchema, 'MachineConfigPool.spec'),
    ...schemaLines(recordSpecSchema, 'MachineConfigNode.spec'),
    ...schemaLines(recordStatusSchema, 'MachineConfigNode.status'),
  ],
  'routes.txt': routeLines,
  'ids.txt': async () => [
    ...(await allChecks()).preflight.map(({ name }) => `preflight ${name}`),
    ...CAUSES.map(({ id }) => `cause ${id}`),
  ],
};
