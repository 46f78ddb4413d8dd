import { readFileSync } from 'node:fs';
import { asStored, jsonText } from '../base/data.ts';
import { codeOf, Failure, fileReasonOf, messageOf } from '../base/errors.ts';
import { readIfExists, removeDurably, writeDurably } from '../base/files.ts';
import { paths } from '../model/paths.ts';
import { VERSION } from '../model/version.ts';
import { adviceOnLosing, Damaged, type KeptTwice, keptTwice, spareOf } from './stored-twice.ts';
import { withUnknownFields } from './stored-unknown.ts';

/** Checks outside data and gives it its type. A zod schema is one. */
export interface Shape<T> {
  parse(value: unknown): T;
}

/** One value that outlives the process. */
export interface Stored<T> {
  read(): Promise<T | undefined>;
  write(value: T): Promise<void>;
  remove(): Promise<void>;
  /** Present for a file that is kept twice. */
  readonly twice?: KeptTwice;
}

type Fields = Record<string, unknown>;

/** The step from one format of a file to the next. Both ways must pass on the fields that they do not know. */
export interface Migration {
  up(older: Fields): Fields;
  /** Needed for as long as the release before this one cannot read the newer format. */
  down?(newer: Fields): Fields;
}

/** Holds the version from which this node will not be rolled back. */
export const SETTLED_PATH: string = `${paths.state}/settled-version`;

/**
 * A JSON file with a `format` of its own: 1, and one more for each migration. Every earlier format is read, and a later
 * one is refused. Until the upgrade to this release has settled, the file is written in a format that the release
 * before can read. Fields that only a later release knows are kept.
 */
export function storedFile<T extends object>(
  path: string,
  shape: Shape<T>,
  migrations: readonly Migration[] = [],
  settledPath: string = SETTLED_PATH,
): Stored<T> {
  const at = (place: string): Stored<T> => jsonFile(place, shape, migrations, settledPath);
  const fix = adviceOnLosing(path);
  return fix ? keptTwice({ path, file: at(path), spare: at(spareOf(path)), fix }) : at(path);
}

interface Opened<T> {
  readonly format: number;
  /** All that the file holds, in the newest format. */
  readonly fields: Fields;
  readonly value: T;
}

function jsonFile<T extends object>(
  path: string,
  shape: Shape<T>,
  migrations: readonly Migration[],
  settledPath: string,
): Stored<T> {
  const newest = migrations.length + 1;
  const fix = 'Put it back from a copy of this host, if there is one. Otherwise move it away.';
  const damaged = (reason: string, cause?: unknown): Failure =>
    new Damaged(`${path} is damaged: ${reason}`, { cause, fix });

  function open(text: string): Opened<T> {
    try {
      const { format, ...found } = JSON.parse(text) as Fields;
      if (typeof format !== 'number' || !Number.isInteger(format) || format < 1) {
        throw damaged('it names no known format');
      }
      if (format > newest) {
        throw new Failure(`${path} has format ${format}, and this holdfast reads up to format ${newest}`, {
          fix: 'Use the release that wrote it, or a later one.',
        });
      }
      const fields = migrations.slice(format - 1).reduce((older, step) => step.up(older), found);
      return { format, fields, value: shape.parse(fields) };
    } catch (error) {
      throw error instanceof Failure ? error : damaged(describeDamage(error), error);
    }
  }

  /** What a write replaces. A damaged file may be written over, and one of a later format may not. */
  function present(): Opened<T> | undefined {
    const text = textNow(path);
    try {
      return text === undefined ? undefined : open(text);
    } catch (error) {
      if (error instanceof Damaged) {
        return undefined;
      }
      throw error;
    }
  }

  return {
    async read() {
      const text = await readIfExists(path).catch((error: unknown) => {
        throw ['EIO', 'EISDIR'].includes(codeOf(error) ?? '') ? damaged(fileReasonOf(error), error) : error;
      });
      return text === undefined ? undefined : open(text).value;
    },
    async write(value) {
      const before = present();
      let fields = withUnknownFields(value, before?.fields, before?.value) as Fields;
      let format = newest;
      const lowest = newest === 1 || textNow(settledPath) === VERSION ? newest : (before?.format ?? 1);
      for (let step = migrations[format - 2]; format > lowest && step?.down; step = migrations[format - 2]) {
        fields = step.down(asStored(fields));
        format--;
      }
      await writeDurably(path, jsonText({ format, ...fields }));
    },
    remove: () => removeDurably(path),
  };
}

/** Synchronous, so that writes reach the disk in the order in which they were asked for. */
function textNow(path: string): string | undefined {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    if (['ENOENT', 'ENOTDIR', 'EIO', 'EISDIR'].includes(codeOf(error) ?? '')) {
      return undefined;
    }
    throw error;
  }
}

function describeDamage(error: unknown): string {
  // A JSON error quotes the text around it, which may be a key.
  if (error instanceof SyntaxError) {
    return 'it is not valid JSON';
  }
  // A schema's error lists its issues, and its message is that list as JSON.
  const [issue] = (error as { issues?: { path: PropertyKey[]; message: string }[] }).issues ?? [];
  return issue ? `${issue.path.map(String).join('.')}: ${issue.message}` : messageOf(error);
}
