import { jsonText } from '../base/data.ts';
import { codeOf, Failure, fileReasonOf, messageOf } from '../base/errors.ts';
import { readIfExists, removeDurably, writeDurably } from '../base/files.ts';
import { adviceOnLosing, Damaged, type KeptTwice, keptTwice, spareOf } from './stored-twice.ts';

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

/** A release that raises this must go on reading every earlier format; test/programs/promises holds it to that. */
const FORMAT = 1;

/** A JSON file whose `format` field guards it against a release too old to understand it. */
export function storedFile<T extends object>(path: string, shape: Shape<T>): Stored<T> {
  const file = jsonFile(path, shape);
  const fix = adviceOnLosing(path);
  return fix ? keptTwice({ path, file, spare: jsonFile(spareOf(path), shape), fix }) : file;
}

function jsonFile<T extends object>(path: string, shape: Shape<T>): Stored<T> {
  const fix = 'Put it back from a copy of this host, if there is one. Otherwise move it away.';
  const damaged = (reason: string, cause?: unknown): Failure =>
    new Damaged(`${path} is damaged: ${reason}`, { cause, fix });
  return {
    async read() {
      const text = await readIfExists(path).catch((error: unknown) => {
        throw ['EIO', 'EISDIR'].includes(codeOf(error) ?? '') ? damaged(fileReasonOf(error), error) : error;
      });
      if (text === undefined) {
        return undefined;
      }
      try {
        const { format: found, ...value } = JSON.parse(text) as { format?: unknown };
        if (typeof found === 'number' && found > FORMAT) {
          throw new Failure(`${path} has format ${found}, and this holdfast reads up to format ${FORMAT}`, {
            fix: 'Use the release that wrote it, or a later one.',
          });
        }
        if (found !== FORMAT) {
          throw damaged('it names no known format');
        }
        return shape.parse(value);
      } catch (error) {
        throw error instanceof Failure ? error : damaged(describeDamage(error), error);
      }
    },
    async write(value) {
      await writeDurably(path, jsonText({ format: FORMAT, ...value }));
    },
    remove: () => removeDurably(path),
  };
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
