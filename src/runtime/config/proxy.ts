export interface ProxySettings {
  readonly http?: string | undefined;
  readonly https?: string | undefined;
  /** Hosts, domains and address ranges that are reached directly. */
  readonly noProxy?: readonly string[] | undefined;
}

/** What the variables say, read as curl reads them: lower case first, and an address with no scheme is http. */
export function proxyFromEnvironment(env: NodeJS.ProcessEnv = process.env): ProxySettings {
  const read = (name: string): string | undefined => env[name]?.trim() || env[name.toUpperCase()]?.trim() || undefined;
  const address = (name: string): string | undefined => read(name)?.replace(/^(?!.*:\/\/)/, 'http://');
  // It often names a SOCKS proxy that is meant for other programs.
  const all = address('all_proxy')?.match(/^https?:.*/)?.[0];
  return {
    http: address('http_proxy') ?? all,
    https: address('https_proxy') ?? all,
    noProxy: (read('no_proxy') ?? '').split(/[\s,]+/).filter(Boolean),
  };
}

export function namesProxy({ http, https }: ProxySettings): boolean {
  return Boolean(http || https);
}

/** The config's proxy or else the environment's. One that is named for http alone serves https too. */
export function proxyInForce(configured: ProxySettings = {}, env: NodeJS.ProcessEnv = process.env): ProxySettings {
  const own = namesProxy(configured) ? {} : proxyFromEnvironment(env);
  const { http, https = http } = { ...configured, ...own };
  return { http, https, noProxy: (configured.noProxy?.length ? configured : own).noProxy ?? [] };
}
