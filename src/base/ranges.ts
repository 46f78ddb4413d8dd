import { isIPv4 } from 'node:net';

export interface Span {
  readonly first: number;
  readonly size: number;
}

export function toNumber(address: string): number {
  return address.split('.').reduce((total, part) => total * 256 + Number(part), 0);
}

export function toAddress(value: number): string {
  return [24, 16, 8, 0].map((shift) => (value >>> shift) & 255).join('.');
}

export function spanOf(range: string): Span {
  const [address = '', length = '32'] = range.split('/');
  const size = 2 ** (32 - Number(length));
  return { first: Math.floor(toNumber(address) / size) * size, size };
}

/** What is wrong with an IPv4 range as typed, if anything. */
export function describeRangeFault(text: string, widest: number, narrowest: number): string | undefined {
  const [address = '', length = '', ...more] = text.split('/');
  if (text.includes(':')) {
    return 'must be one IPv4 range; IPv6 and dual-stack ranges are not supported';
  }
  if (!isIPv4(address) || !/^\d{1,2}$/.test(length) || more.length > 0) {
    return 'must be a range such as 10.244.0.0/16';
  }
  if (Number(length) < widest || Number(length) > narrowest) {
    return `must be between a /${widest} and a /${narrowest}`;
  }
  const start = addressIn(text, 0);
  return start === address ? undefined : `must start at its first address, as in ${start}/${length}`;
}

/** The address at an offset from the start of an IPv4 range. */
export function addressIn(range: string, offset: number): string {
  return toAddress(spanOf(range).first + offset);
}

/** Whether two IPv4 ranges share an address. A bare address counts as a range of one; IPv6 overlaps nothing. */
export function rangesOverlap(one: string, other: string): boolean {
  if (one.includes(':') || other.includes(':')) {
    return false;
  }
  const [left, right] = [spanOf(one), spanOf(other)];
  return left.first < right.first + right.size && right.first < left.first + left.size;
}

/** Whether every address of one IPv4 range lies in another. */
export function rangeContains(outer: string, inner: string): boolean {
  return rangesOverlap(outer, inner) && spanOf(outer).size >= spanOf(inner).size;
}
