import { request as httpRequest } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { BlockList, isIP, type Socket } from 'node:net';
import { BadInput, Failure } from '../../../base/errors.ts';

export interface ProxySettings {
  readonly http?: string | undefined;
  readonly https?: string | undefined;
  /** Hosts, domains and address ranges that are reached directly. */
  readonly noProxy?: readonly string[] | undefined;
}

export function proxyFromEnvironment(env: NodeJS.ProcessEnv = process.env): ProxySettings {
  return {
    http: env.http_proxy || env.HTTP_PROXY,
    https: env.https_proxy || env.HTTPS_PROXY,
    noProxy: (env.no_proxy || env.NO_PROXY)?.split(','),
  };
}

/** The host of an address, without the brackets around an IPv6 one. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, '');
}

export function proxyFor(url: URL, settings: ProxySettings): URL | undefined {
  const proxy = url.protocol === 'https:' ? settings.https : settings.http;
  if (!proxy || settings.noProxy?.some((entry) => exempts(entry.trim().toLowerCase(), url))) {
    return undefined;
  }
  const address = proxy.includes('://') ? proxy : `http://${proxy}`;
  if (!URL.canParse(address) || !/^https?:/.test(address)) {
    // The address may hold a password, so it is not quoted.
    throw new BadInput('the proxy is not an http or https address', { fix: 'Write it as http://HOST:PORT.' });
  }
  return new URL(address);
}

function exempts(entry: string, url: URL): boolean {
  const host = hostOf(url);
  const [network = '', bits] = entry.split('/');
  const family = isIP(network);
  if (family !== 0 && bits !== undefined) {
    if (family !== isIP(host) || !/^\d+$/.test(bits) || Number(bits) > (family === 4 ? 32 : 128)) {
      return false;
    }
    const range = new BlockList();
    range.addSubnet(network, Number(bits), family === 4 ? 'ipv4' : 'ipv6');
    return range.check(host, family === 4 ? 'ipv4' : 'ipv6');
  }
  const domain = entry.replace(/^\*?\./, '');
  return entry === '*' || entry === url.host || host === domain || (domain !== '' && host.endsWith(`.${domain}`));
}

export function basicCredentials({ username, password }: URL): string {
  return `Basic ${Buffer.from(`${decodeURIComponent(username)}:${decodeURIComponent(password)}`).toString('base64')}`;
}

export function proxyHeaders(proxy: URL): Record<string, string> {
  return proxy.username ? { 'proxy-authorization': basicCredentials(proxy) } : {};
}

export class ProxyRefused extends Failure {}

/** Asks the proxy for a tunnel to the address's host. */
export function openTunnel(proxy: URL, url: URL, timeout: number, signal?: AbortSignal): Promise<Socket> {
  const path = `${url.hostname}:${url.port || 443}`;
  const send = proxy.protocol === 'https:' ? httpsRequest : httpRequest;
  return new Promise((resolve, reject) => {
    const headers = { host: path, ...proxyHeaders(proxy) };
    const request = send(proxy.origin, { method: 'CONNECT', path, headers, timeout, signal, agent: false });
    request.on('connect', ({ statusCode = 0 }, socket) => {
      if (statusCode === 200) {
        resolve(socket);
        return;
      }
      socket.destroy();
      const message = `the proxy ${proxy.host} answered ${statusCode}`;
      reject(statusCode < 500 ? new ProxyRefused(message) : new Failure(message));
    });
    request.on('timeout', () => request.destroy(new Error('no answer')));
    request.on('error', (cause) => reject(new Failure(`the proxy ${proxy.host} failed: ${cause.message}`, { cause })));
    request.end();
  });
}
