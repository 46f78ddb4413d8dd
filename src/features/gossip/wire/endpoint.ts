import { isIP, SocketAddress } from 'node:net';
import { BadInput } from '../../../base/errors.ts';
import { hostPort } from '../../../model/names.ts';
import { Malformed } from './malformed.ts';

export interface Endpoint {
  /** An IP address in its shortest form. */
  readonly host: string;
  readonly port: number;
  /** An IPv4 address that came as 16 bytes. Peers compare bytes, so it must be passed on that way. */
  readonly mapped?: true;
}

const MAPPED_PREFIX = Buffer.from('00000000000000000000ffff', 'hex');

export function sameEndpoint(first: Endpoint, second: Endpoint): boolean {
  return first === second || (first.host === second.host && first.port === second.port);
}

export function formatEndpoint({ host, port }: Endpoint): string {
  return hostPort(host, port);
}

/** One spelling for each IP address, so that addresses can be compared as text. */
export function canonicalHost(address: string): string {
  if (!address.includes(':')) {
    return address;
  }
  const shortest = new SocketAddress({ address: address.replace(/%.*/, ''), family: 'ipv6' }).address;
  return shortest.replace(/^::ffff:(?=.*\.)/, '');
}

/** Reads "host", "host:port" or "[IPv6]:port". The host may be a DNS name. */
export function parseEndpoint(text: string, defaultPort: number): Endpoint {
  const trimmed = text.trim();
  if (isIP(trimmed)) {
    return { host: canonicalHost(trimmed), port: defaultPort };
  }
  const [, bracketed, plain, digits] = /^(?:\[(.{2,60})\]|([\w.-]{1,253}))(?::(\d{1,5}))?$/.exec(trimmed) ?? [];
  const port = digits === undefined ? defaultPort : Number(digits);
  const validHost = plain === undefined ? isIP(bracketed ?? '') === 6 : isIP(plain) === 4 || /[a-z]/i.test(plain);
  if (!validHost || port > 65535) {
    throw new BadInput(`"${text}" is not an address`, { fix: 'Write it as 10.0.0.5:7946 or [fd00::5]:7946.' });
  }
  return { host: canonicalHost(bracketed ?? plain ?? ''), port };
}

export function addressBytes({ host, mapped }: Endpoint): Buffer {
  if (!host.includes(':')) {
    const bytes = Buffer.from(host.split('.').map(Number));
    return mapped ? Buffer.concat([MAPPED_PREFIX, bytes]) : bytes;
  }
  const [head = [], tail = []] = host.split('::').map((half) => half.split(':').flatMap(groupBytes));
  const bytes = Buffer.alloc(16);
  bytes.set(head);
  bytes.set(tail, 16 - tail.length);
  return bytes;
}

function groupBytes(group: string): number[] {
  if (group.includes('.')) {
    return group.split('.').map(Number);
  }
  const value = Number.parseInt(group, 16);
  return group === '' ? [] : [value >> 8, value & 0xff];
}

export function endpointFromBytes(bytes: Buffer, port: number): Endpoint {
  if (bytes.length === 4) {
    return { host: bytes.join('.'), port };
  }
  if (bytes.length !== 16) {
    throw new Malformed('an address is neither 4 nor 16 bytes long');
  }
  if (bytes.subarray(0, 12).equals(MAPPED_PREFIX)) {
    return { host: bytes.subarray(12).join('.'), port, mapped: true };
  }
  return { host: canonicalHost(bytes.toString('hex').replace(/(.{4})(?!$)/g, '$1:')), port };
}
