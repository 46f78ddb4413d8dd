// How doctor's checks read the settings of a node that any distribution may have set up.
import { parse } from 'yaml';
import { readIfExists } from '../../base/files.ts';

export function flagOf(args: readonly string[] | undefined, name: string): string | undefined {
  const index = args?.findLastIndex((word) => word === `--${name}` || word.startsWith(`--${name}=`)) ?? -1;
  const word = args?.[index];
  return word?.includes('=') ? word.slice(name.length + 3) : word && args?.[index + 1];
}

/** A file that is missing or damaged reads as empty: the program that needs it will have said so in the journal. */
export async function readMapping(path: string | undefined): Promise<Record<string, unknown>> {
  try {
    const value: unknown = parse((path && (await readIfExists(path))) ?? '', { logLevel: 'error' });
    return typeof value === 'object' && value !== null ? (value as Record<string, unknown>) : {};
  } catch {
    return {};
  }
}

export async function readNumber(path: string): Promise<number | undefined> {
  const text = await readIfExists(path);
  return text === undefined ? undefined : Number(text);
}
