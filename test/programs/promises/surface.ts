// What users and other releases can depend on, each as a list of lines.
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Command } from 'commander';
import * as z from 'zod';
import { groups } from '../../../src/app/groups.ts';
import { CAUSES } from '../../../src/features/explain/causes/catalogue.ts';
import { CHECK_NAMES } from '../../../src/features/preflight/preflight.ts';
import { configSpecSchema } from '../../../src/features/rollouts/resources/machine-config.ts';
import { recordSpecSchema, recordStatusSchema } from '../../../src/features/rollouts/resources/node-record.ts';
import { poolSpecSchema } from '../../../src/features/rollouts/resources/pool.ts';
import { packageRoot } from '../../../src/lab/layout.ts';
import { configSchema } from '../../../src/model/config/schema.ts';
import { ports } from '../../../src/model/ports.ts';
import { collections } from '../../../src/model/resources.ts';
import { wholeProgram } from '../../../src/runtime/cli/entry.ts';

/** Every command below `parent`, by the words that run it. */
export function commandsOf(parent: Command, prefix = ''): [string, Command][] {
  return parent.commands.flatMap((command) => {
    const path = `${prefix}${command.name()}`;
    return [[path, command], ...commandsOf(command, `${path} `)] as [string, Command][];
  });
}

export async function allCommands(): Promise<[string, Command][]> {
  return commandsOf(await wholeProgram(Object.values(groups).flat()));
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

function schemaLines(schema: z.ZodType, path: string): string[] {
  return keysOf(z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' }) as JsonSchema, path);
}

/** The daemon's parts cannot be set up off a node, so its routes are read from the built program. */
async function routeLines(): Promise<string[]> {
  const dist = join(packageRoot(), 'dist');
  const names = (await readdir(dist)).filter((name) => /^daemon.*\.[cm]?js$/.test(name));
  const texts = await Promise.all(names.map((name) => readFile(join(dist, name), 'utf8')));
  const code = texts.join('\n').replaceAll('\\\n', '');
  const routes = [...code.matchAll(/["`](\/v1\/[a-z/-]+)["`]/g)].map(([, route = '']) => route);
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
  'ids.txt': async () => [...CHECK_NAMES.map((name) => `preflight ${name}`), ...CAUSES.map(({ id }) => `cause ${id}`)],
};
