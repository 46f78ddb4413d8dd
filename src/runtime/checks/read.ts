// How doctor's checks read the settings of a node that any distribution may have set up.
import { parse } from 'yaml';
import { readIfExists } from '../../base/files.ts';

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
