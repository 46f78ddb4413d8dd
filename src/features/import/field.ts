import { isRecord } from '../../base/data.ts';
import { BadInput } from '../../base/errors.ts';
import type { YamlDocument } from '../../base/yaml.ts';

/** What people put in place of a value before they share a file. */
const PLACEHOLDER =
  /\bREDACTED\b|\bCHANGE_?ME\b|<[\w .:/-]+>|\$\{\w+\}|\{\{.*\}\}|^\$[A-Z_]+$|\bx{1,3}(\.x{1,3}){3}\b/i;

export function isPlaceholder(text: string): boolean {
  // No placeholder is long, and a bound keeps the search short on any input.
  return text.split('\n').some((line) => line.length < 1000 && PLACEHOLDER.test(line));
}

/** One value in a user's file, which knows where it stands. */
export class Field {
  readonly document: YamlDocument;
  readonly path: readonly (string | number)[];
  readonly value: unknown;

  constructor(document: YamlDocument, path: readonly (string | number)[] = [], value: unknown = document.value) {
    this.document = document;
    this.path = path;
    this.value = value;
  }

  /** Such as "apiServer.extraArgs[0]". */
  get name(): string {
    return this.path
      .map((part, index) => (typeof part === 'number' ? `[${part}]` : `${index ? '.' : ''}${part}`))
      .join('');
  }

  get key(): string {
    return String(this.path.at(-1) ?? '');
  }

  /** file:line:column */
  get place(): string {
    return this.document.locate(this.path, 'key');
  }

  /** Absent, null, or with nothing in it. */
  get isEmpty(): boolean {
    const { value } = this;
    return value === null || value === '' || (typeof value === 'object' && Object.keys(value).length === 0);
  }

  get(...keys: string[]): Field {
    return keys.reduce<Field>((parent, key) => {
      const value = isRecord(parent.value) && Object.hasOwn(parent.value, key) ? parent.value[key] : null;
      return new Field(this.document, [...parent.path, key], value);
    }, this);
  }

  /** The fields of a section. */
  children(): Field[] {
    if (!this.isEmpty && !isRecord(this.value)) {
      throw this.mistake('must be a set of "key: value" lines');
    }
    return Object.keys(isRecord(this.value) ? this.value : {}).map((key) => this.get(key));
  }

  /** The items of a list. A lone value counts as a list of one. */
  items(): Field[] {
    if (!Array.isArray(this.value)) {
      return this.isEmpty ? [] : [this];
    }
    return this.value.map((item, index) => new Field(this.document, [...this.path, index], item));
  }

  /** A scalar as text; empty if there is none. */
  text(): string {
    if (typeof this.value === 'object' && !this.isEmpty) {
      throw this.mistake('must be a single value');
    }
    return this.isEmpty ? '' : String(this.value);
  }

  /** Kubernetes reads YAML 1.1, in which "yes" and "on" are true as well. */
  isTrue(): boolean {
    const text = this.text().toLowerCase();
    if (!/^(true|yes|on|y|false|no|off|n|)$/.test(text)) {
      throw this.mistake('must be true or false');
    }
    return /^(true|yes|on|y)$/.test(text);
  }

  mistake(what: string, fix?: string): BadInput {
    return new BadInput(`${this.place}: ${this.name || 'the document'} ${what}`, { fix });
  }
}
