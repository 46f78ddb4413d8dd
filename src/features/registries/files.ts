// The files that the config names for its registries. One that is of no use is left out and named, and stops nothing.

import { createPrivateKey, X509Certificate } from 'node:crypto';
import { type Registry, registriesOf } from '../../model/config/registries.ts';
import type { Config } from '../../model/config/schema.ts';
import { type Content, readHostFile } from './host-files.ts';

const FILE_KEYS = ['caFile', 'certFile', 'keyFile', 'passwordFile'] as const;
const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

/** A registry with the content of its files. */
export interface Loaded extends Registry {
  readonly authorities?: string | undefined;
  /** The certificate's chain, and then its key. */
  readonly client?: string | undefined;
  readonly password?: string | undefined;
}

export interface LoadedRegistries {
  readonly registries: ReadonlyMap<string, Loaded>;
  /** One sentence for each file that was left out. None holds any of its content. */
  readonly faults: readonly string[];
}

export function namedFiles(config: Config): string[] {
  return Object.values(config.registries).flatMap((entry) => FILE_KEYS.flatMap((key) => entry[key] ?? []));
}

export function loadRegistries(config: Config, read: (path: string) => Content = readHostFile): LoadedRegistries {
  const faults: string[] = [];
  const load = (name: string, entry: Registry): Loaded => {
    const take = (key: (typeof FILE_KEYS)[number], parse: (text: string) => Content): string | undefined => {
      const path = entry[key];
      if (path === undefined) {
        return undefined;
      }
      const found = read(path);
      const parsed = found.fault === undefined ? parse(found.text) : found;
      if (parsed.fault === undefined) {
        return parsed.text;
      }
      faults.push(`${path}, the ${key} of ${name}, ${parsed.fault}`);
      return undefined;
    };
    const authorities = take('caFile', certificatesIn);
    const chain = take('certFile', certificatesIn);
    const key = chain && take(entry.keyFile ? 'keyFile' : 'certFile', (text) => keyOf(chain, text));
    return { ...entry, authorities, client: key && chain + key, password: take('passwordFile', passwordIn) };
  };
  const registries = new Map([...registriesOf(config)].map(([name, entry]) => [name, load(name, entry)]));
  return { registries, faults };
}

/** Line ends inside it stay, since Google's registries take a whole JSON file as the password. */
function passwordIn(text: string): Content {
  const password = text.trim();
  return password === '' ? { fault: 'is empty' } : { text: password };
}

/** PEM that was pasted from YAML keeps its indent, with which Go finds no certificate. */
function unindented(text: string): string {
  return text
    .split('\n')
    .map((line) => line.trim())
    .join('\n');
}

function certificatesIn(text: string): Content {
  try {
    const found = (unindented(text).match(CERTIFICATE) ?? []).map((pem) => new X509Certificate(pem).toString());
    return found.length > 0 ? { text: found.join('') } : { fault: 'holds no certificate in PEM' };
  } catch {
    return { fault: 'holds a damaged certificate' };
  }
}

function keyOf(chain: string, text: string): Content {
  try {
    // Without a passphrase, OpenSSL may ask the terminal for one.
    const key = createPrivateKey({ key: unindented(text), passphrase: '' });
    return new X509Certificate(chain).checkPrivateKey(key)
      ? { text: key.export({ type: 'pkcs8', format: 'pem' }).toString() }
      : { fault: "holds a key that is not the certificate's" };
  } catch {
    return { fault: 'holds no private key in PEM, or one that needs a passphrase' };
  }
}
