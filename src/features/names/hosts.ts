import { open, readFile, realpath, stat } from 'node:fs/promises';
import { codeOf, tolerate } from '../../base/errors.ts';
import { removeDurably, writeDurably } from '../../base/files.ts';
import { paths } from '../../model/paths.ts';
import type { Zone } from './zone.ts';

const BEGIN = '# BEGIN holdfast: node names, rewritten by holdfast.service';
const END = '# END holdfast';
const OWN_RECORD = /^[0-9a-fA-F:.]+ [a-z0-9.-]+\.internal\.[a-z0-9.-]+\.k8s\.local$/;
/** Maps every byte to itself, so that other people's lines come through in any encoding. */
const BYTES = 'latin1';

export interface HostsFile {
  readonly path: string;
  /** Holds a copy of the other lines while the file is being overwritten in place. */
  readonly rescuePath: string;
}

const SYSTEM_FILE: HostsFile = { path: paths.hosts, rescuePath: `${paths.state}/hosts.rescue` };

/**
 * The file's text with the block for this zone, or with none. Only the markers and lines of our own form are ever
 * dropped, so a line that someone put inside the block, or a lost end marker, costs nothing.
 */
export function withBlock(text: string, zone: Zone | undefined): string {
  const kept: string[] = [];
  let position: number | undefined;
  let inside = false;
  for (const line of text.split(/(?<=\n)/)) {
    const content = line.trimEnd();
    if (content === BEGIN || content === END) {
      inside = content === BEGIN;
      position ??= kept.length;
    } else if (!(inside && OWN_RECORD.test(content))) {
      kept.push(line);
    }
  }
  if (zone === undefined) {
    return kept.join('');
  }
  const before = terminated(kept.slice(0, position).join(''));
  return `${before}${[BEGIN, ...linesOf(zone), END].join('\n')}\n${kept.slice(position ?? kept.length).join('')}`;
}

function linesOf({ records }: Zone): string[] {
  return [...records].flatMap(([name, addresses]) => addresses.map((address) => `${address} ${name}`));
}

function terminated(text: string): string {
  return text === '' || text.endsWith('\n') ? text : `${text}\n`;
}

/** Takes holdfast's names out of /etc/hosts. Returns whether there were any. */
export function removeHostsBlock(file: HostsFile = SYSTEM_FILE): Promise<boolean> {
  return writeHostsBlock(undefined, file);
}

export async function hasHostsBlock(): Promise<boolean> {
  const text = (await readBytes(paths.hosts)) ?? '';
  return withBlock(text, undefined) !== text;
}

/** Whether /etc/hosts has a line for every name of the zone, or for all but one. */
export async function holdsNames(zone: Zone, except?: string): Promise<boolean> {
  const present = new Set(((await readBytes(paths.hosts)) ?? '').split('\n'));
  return linesOf(zone).every((line) => present.has(line) || line.endsWith(` ${except}`));
}

function readBytes(path: string): Promise<string | undefined> {
  return tolerate(readFile(path, BYTES), 'ENOENT');
}

/** With no zone, it writes no block. Returns whether the file changed. */
export async function writeHostsBlock(zone: Zone | undefined, file: HostsFile = SYSTEM_FILE): Promise<boolean> {
  const path = (await tolerate(realpath(file.path), 'ENOENT')) ?? file.path;
  const rescued = await readBytes(file.rescuePath);
  const present = (await readBytes(path)) ?? '';
  const wanted = withBlock(rescued === undefined ? present : restoreLines(present, rescued), zone);
  if (wanted !== present) {
    await replace(path, wanted, file.rescuePath);
  }
  if (rescued !== undefined) {
    await removeDurably(file.rescuePath);
  }
  return wanted !== present;
}

/** After a write that was cut short: adds the lines that it lost, and keeps any that were added since. */
function restoreLines(present: string, rescued: string): string {
  const have = new Set(present.split('\n'));
  const lost = rescued.split('\n').filter((line) => line !== '' && !have.has(line));
  return lost.length === 0 ? present : `${terminated(present)}${lost.join('\n')}\n`;
}

async function replace(path: string, text: string, rescuePath: string): Promise<void> {
  const bytes = Buffer.from(text, BYTES);
  const mode = ((await tolerate(stat(path), 'ENOENT'))?.mode ?? 0o644) & 0o7777;
  try {
    await writeDurably(path, bytes, mode);
    return;
  } catch (error) {
    // Nothing can be renamed over a bind mount, nor inside a folder that is read-only or immutable.
    if (!['EBUSY', 'EROFS', 'EPERM'].includes(codeOf(error) ?? '')) {
      throw error;
    }
  }
  const file = await open(path, 'r+');
  try {
    await writeDurably(rescuePath, Buffer.from(withBlock(text, undefined), BYTES));
    await file.writeFile(bytes);
    await file.truncate(bytes.length);
    await file.sync();
  } finally {
    await file.close();
  }
  await removeDurably(rescuePath);
}
