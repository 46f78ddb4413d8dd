import { isUtf8 } from 'node:buffer';
import { structuredPatch } from 'diff';
import { formatMode } from '../resources/fields.ts';
import { changedKeys, type Entry, enablementOf, entriesOf } from './entries.ts';
import type { Rendered } from './render.ts';
import { valuesOf } from './settings.ts';

const SECRET_WORD =
  /pass|pwd|(?<![a-z])pw(?![a-z])|secret|token|key|credential|auth|bearer|private|psk|community|cookie/i;
const SECRET_SHAPE = /[A-Za-z0-9+_-]{24,}|[A-Za-z0-9+/]{40,}|:\/\/[^/\s]*@|\$[0-9a-z]{1,2}\$/;
const HIDDEN = '[hidden]';
const LINE_LIMIT = 60;

/** Hides each line that may hold a secret, and all of a PEM block or of what is indented under a secret's name. */
function maskSecrets(lines: readonly string[]): string[] {
  let inPem = false;
  let secretIndent: number | undefined;
  return lines.map((line) => {
    const indent = line.search(/\S|$/);
    inPem = line.includes('-----BEGIN') || (inPem && !line.includes('-----END'));
    if (inPem || (secretIndent !== undefined && indent > secretIndent)) {
      return HIDDEN;
    }
    secretIndent = SECRET_WORD.test(line) && /[:=[{|>\\-]\s*$/.test(line) ? indent : undefined;
    if (!SECRET_WORD.test(line) && !SECRET_SHAPE.test(line)) {
      return line.slice(0, 200);
    }
    const setting = /^\s*"?[A-Za-z_.]{1,23}"?\s*[:=]/.exec(line)?.[0];
    return setting ? `${setting} ${HIDDEN}` : HIDDEN;
  });
}

export interface Content {
  readonly bytes: Buffer;
  /** Whether every user of the host may read it. */
  readonly open: boolean;
}

/** A unified diff that is safe to show: nothing of a private or binary file, and no line that looks like a secret. */
export function diffContents(before: Content, after: Content): string[] {
  const sizes = `${before.bytes.length} bytes, then ${after.bytes.length}`;
  if (before.bytes.equals(after.bytes)) {
    return [];
  }
  if (!before.open || !after.open) {
    return [`(not shown, because the file is private: ${sizes})`];
  }
  if ([before, after].some(({ bytes }) => !isUtf8(bytes) || bytes.includes(0))) {
    return [`(binary: ${sizes})`];
  }
  const [oldText, newText] = [before.bytes.toString(), after.bytes.toString()];
  const patch = structuredPatch('', '', oldText, newText, '', '', { context: 1, maxEditLength: 1000 });
  if (!patch) {
    return [`(too many changes to show: ${sizes})`];
  }
  // Lines are masked in the context of the whole file, and then picked by their number.
  const [oldLines, newLines] = [maskSecrets(oldText.split('\n')), maskSecrets(newText.split('\n'))];
  const shown = patch.hunks.flatMap(({ oldStart, newStart, lines }) => {
    let [oldIndex, newIndex] = [oldStart - 1, newStart - 1];
    const body = lines.map((line) => {
      const sign = line.charAt(0);
      const removed = sign === '-' || sign === ' ' ? oldLines[oldIndex++] : undefined;
      const added = sign === '+' || sign === ' ' ? newLines[newIndex++] : undefined;
      return sign === '\\' ? line : `${sign}${removed === HIDDEN ? removed : (added ?? removed)}`;
    });
    return [`@@ line ${Math.max(1, newStart)}`, ...body];
  });
  const rest = shown.length - LINE_LIMIT;
  return rest > 0 ? [...shown.slice(0, LINE_LIMIT), `(${rest} more lines)`] : shown;
}

export interface Difference {
  readonly subject: string;
  readonly change: 'added' | 'changed' | 'removed';
  readonly lines: readonly string[];
}

function attributes(entry: Entry | undefined): string | undefined {
  if (entry?.type === 'link') {
    return `link to ${entry.target}`;
  }
  if (entry?.type === 'keys') {
    return `${entry.keys.length} keys, ending in ${entry.keys.map((key) => key.slice(-16)).join(', ')}`;
  }
  return entry && `${entry.type}, mode ${formatMode(entry.mode)}, owner ${entry.user}:${entry.group}`;
}

function contentOf(entry: Entry | undefined): Content {
  return entry?.type === 'file'
    ? { bytes: entry.bytes, open: (entry.mode & 0o004) !== 0 }
    : { bytes: Buffer.alloc(0), open: true };
}

function difference(subject: string, before: string | undefined, after: string | undefined): Difference {
  const change = before === undefined ? 'added' : after === undefined ? 'removed' : 'changed';
  const lines = [before && `was: ${before}`, after && `now: ${after}`].filter((line) => typeof line === 'string');
  return { subject, change, lines: before === after ? [] : lines };
}

function settingsOf({ host, versions }: Rendered): Map<string, string> {
  const settings = new Map(Object.entries(versions).map(([name, version]) => [`version of ${name}`, version]));
  for (const [unit, enabled] of enablementOf(host)) {
    settings.set(`unit ${unit}`, enabled ? 'enabled' : 'disabled');
  }
  if (host.kernelArguments?.length) {
    settings.set('kernel arguments', maskSecrets(host.kernelArguments).join(' '));
  }
  if (host.disruption?.length) {
    settings.set('disruption rules', JSON.stringify(host.disruption));
  }
  for (const [name, value] of valuesOf(host.settings)) {
    settings.set(name, JSON.stringify(value));
  }
  return settings;
}

export function diffRendered(from: Rendered, to: Rendered): Difference[] {
  const [oldEntries, newEntries] = [entriesOf(from.host), entriesOf(to.host)];
  const [oldSettings, newSettings] = [settingsOf(from), settingsOf(to)];
  const onDisk = changedKeys(oldEntries, newEntries).map((path) => {
    const [before, after] = [oldEntries.get(path), newEntries.get(path)];
    const { lines, ...rest } = difference(path, attributes(before), attributes(after));
    return { ...rest, lines: [...lines, ...diffContents(contentOf(before), contentOf(after))] };
  });
  const other = changedKeys(oldSettings, newSettings);
  return [...onDisk, ...other.map((key) => difference(key, oldSettings.get(key), newSettings.get(key)))];
}
