// As much of ASN.1's DER (ITU-T X.690) as writing a certificate takes.

export const TAG = { boolean: 1, integer: 2, bits: 3, octets: 4, oid: 6, text: 12, sequence: 48, set: 49 } as const;

const UTC_TIME = 23;
const GENERALIZED_TIME = 24;
const LONG_LENGTH = 0x80;

/** A tag, a length and the content. */
export function element(tag: number, ...content: readonly Uint8Array[]): Buffer {
  const body = Buffer.concat(content);
  const digits = digitsOf(body.length, 256);
  const length = body.length < LONG_LENGTH ? digits : [LONG_LENGTH + digits.length, ...digits];
  return Buffer.concat([Buffer.of(tag, ...length), body]);
}

function digitsOf(value: number, base: number): number[] {
  return value < base ? [value] : [...digitsOf(Math.floor(value / base), base), value % base];
}

export function sequence(...members: readonly Uint8Array[]): Buffer {
  return element(TAG.sequence, ...members);
}

/** The field [number], in place of a plain value's own tag. */
export function implicit(number: number, content: Uint8Array): Buffer {
  return element(0x80 + number, content);
}

/** The field [number], around a whole element. */
export function explicit(number: number, inner: Uint8Array): Buffer {
  return element(0xa0 + number, inner);
}

export function objectId(dotted: string): Buffer {
  const [first = 0, second = 0, ...rest] = dotted.split('.').map(Number);
  const bytes = [first * 40 + second, ...rest].flatMap((arc) =>
    digitsOf(arc, 128).map((digit, index, all) => (index < all.length - 1 ? digit + 128 : digit)),
  );
  return element(TAG.oid, Buffer.from(bytes));
}

/** To the second. RFC 5280 wants a year of two digits before 2050, and of four from then on. */
export function time(at: number): Buffer {
  const digits = new Date(at).toISOString().replace(/[-:T]|\.\d+/g, '');
  return new Date(at).getUTCFullYear() < 2050
    ? element(UTC_TIME, Buffer.from(digits.slice(2)))
    : element(GENERALIZED_TIME, Buffer.from(digits));
}

/** The elements inside a sequence. Only for bytes that OpenSSL has already parsed: it checks nothing. */
export function membersOf(encoded: Buffer): Buffer[] {
  const members: Buffer[] = [];
  const whole = extentAt(encoded, 0);
  for (let offset = whole.content; offset < whole.end; ) {
    const { end } = extentAt(encoded, offset);
    members.push(encoded.subarray(offset, end));
    offset = end;
  }
  return members;
}

export function contentOf(encoded: Buffer): Buffer {
  const { content, end } = extentAt(encoded, 0);
  return encoded.subarray(content, end);
}

function extentAt(bytes: Buffer, offset: number): { content: number; end: number } {
  const first = bytes.readUInt8(offset + 1);
  const count = first < LONG_LENGTH ? 0 : first - LONG_LENGTH;
  const content = offset + 2 + count;
  return { content, end: content + (count === 0 ? first : bytes.readUIntBE(offset + 2, count)) };
}
