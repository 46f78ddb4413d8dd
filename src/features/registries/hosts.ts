// What containerd is told of the registries: a hosts.toml for each, and the logins, which go in its own config.

import { createHash } from 'node:crypto';
import { stringify } from 'smol-toml';
import { ANY_REGISTRY } from '../../model/config/registries.ts';
import { fileOf } from '../../runtime/programs/settings.ts';
import type { Loaded } from './files.ts';

/** Where containerd's own manual puts such files, and so do Spegel and the like. */
export const USUAL_HOSTS_FOLDER = '/etc/containerd/certs.d';
/** The digest of the content follows, so that what is taken out of the config leaves no file in force. */
export const HOSTS_FOLDER_PREFIX: string = fileOf('containerd', 'registries-');

type Registries = ReadonlyMap<string, Loaded>;

export interface RegistrySettings {
  /** For the `registry` section of containerd's config. */
  readonly section: { readonly config_path: string; readonly configs?: Record<string, unknown> };
  readonly files: Readonly<Record<string, string>>;
}

/** The host that containerd calls for a registry. */
function serverOf(name: string): string {
  return name === 'docker.io' ? 'registry-1.docker.io' : name;
}

function originOf(name: string, { plainHttp }: Loaded): string {
  return `${plainHttp ? 'http' : 'https'}://${serverOf(name)}`;
}

/** The entry of the host that a URL leads to, which may spell out the scheme's usual port. */
function entryAt(url: URL, registries: Registries): [string, Loaded] | undefined {
  const hosts = [url.host, `${url.hostname}:${url.port || (url.protocol === 'http:' ? 80 : 443)}`];
  return hosts.flatMap((host) => [...registries].filter(([name]) => serverOf(name) === host))[0];
}

/** A registry that has only a login needs no hosts.toml, which leaves the usual folder free to have one. */
export function hasHostsFile({ mirrors, caFile, certFile, insecureSkipVerify, plainHttp }: Loaded): boolean {
  return Boolean(mirrors || caFile || certFile || insecureSkipVerify || plainHttp);
}

/** The files of one registry's folder, by their names. */
function folderOf(name: string, entry: Loaded, registries: Registries): Record<string, string> {
  const files: Record<string, string> = {};
  const fallback = registries.get(ANY_REGISTRY);
  const tls = (label: string, own: Loaded | undefined): Record<string, unknown> => {
    const keep = (kind: string, content: string | undefined): Record<string, string> => {
      if (content === undefined) {
        return {};
      }
      files[`${label}-${kind}.pem`] = content;
      return { [kind]: `${label}-${kind}.pem` };
    };
    return {
      // An authority only adds trust, so a mirror may share it. Nothing else passes from one host to another.
      ...keep('ca', own?.authorities ?? entry.authorities ?? fallback?.authorities),
      ...keep('client', own?.client),
      ...(own?.insecureSkipVerify ? { skip_verify: true } : {}),
    };
  };
  const mirrors = (entry.mirrors ?? fallback?.mirrors ?? []).map((typed, index) => {
    const url = new URL(typed);
    const path = url.pathname.replace(/\/+$/, '').replace(/^\/v2$/, '');
    const settings = {
      capabilities: ['pull', 'resolve'],
      ...(path === '' ? {} : { override_path: true }),
      ...(url.protocol === 'https:' ? tls(`mirror${index + 1}`, entryAt(url, registries)?.[1]) : {}),
    };
    return [`${url.origin}${path}`, settings];
  });
  const own = entry.plainHttp ? {} : tls('server', entry);
  // Left to choose, containerd calls a registry on loopback without TLS.
  const namesServer = name !== ANY_REGISTRY && (entry.plainHttp || Object.keys(own).length > 0);
  const server = namesServer ? { server: originOf(name, entry) } : {};
  // containerd 1.6 ignores a file with no "host" table, so even an empty one is written.
  return { 'hosts.toml': `${stringify({ ...server, ...own, host: Object.fromEntries(mirrors) })}\n`, ...files };
}

/** containerd gives a login only to the host of its key, spelled as in the URL that asked for it. */
function loginsOf(registries: Registries): Record<string, unknown> {
  const mirrors = [...registries.values()].flatMap((entry) => entry.mirrors ?? []).map((typed) => new URL(typed));
  const logins = [...registries].flatMap(([name, { username, password }]) => {
    const asMirror = mirrors.filter((url) => entryAt(url, registries)?.[0] === name).map(({ host }) => host);
    return password ? [serverOf(name), ...asMirror].map((host) => [host, { auth: { username, password } }]) : [];
  });
  return Object.fromEntries(logins);
}

/**
 * containerd takes the first folder of `config_path` that has the registry or a `_default`. So the operator's folders
 * come after the registries that the config names, and before the config's own `_default`.
 */
export function registrySettings(registries: Registries, givenPath: string): RegistrySettings {
  const relative = [...registries]
    .filter(([, entry]) => hasHostsFile(entry))
    .flatMap(([name, entry]) =>
      Object.entries(folderOf(name, entry, registries)).map(
        ([file, content]) => [`${name === ANY_REGISTRY ? 'others' : 'named'}/${name}/${file}`, content] as const,
      ),
    );
  const root = HOSTS_FOLDER_PREFIX + createHash('sha256').update(JSON.stringify(relative)).digest('hex').slice(0, 8);
  const operators = [...new Set([...givenPath.split(':').filter(Boolean), USUAL_HOSTS_FOLDER])];
  const folders = relative.length > 0 ? [`${root}/named`, ...operators, `${root}/others`] : operators;
  const configs = loginsOf(registries);
  return {
    section: { config_path: folders.join(':'), ...(Object.keys(configs).length > 0 ? { configs } : {}) },
    files: Object.fromEntries(relative.map(([path, content]) => [`${root}/${path}`, content])),
  };
}
