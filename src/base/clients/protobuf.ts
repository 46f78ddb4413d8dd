import { BinaryReader, BinaryWriter, WireType } from '@bufbuild/protobuf/wire';

type Value = string | number | bigint | boolean | Fields;

/** A protobuf message by field number. Numbers are written as varints, and a list as a repeated field. */
export interface Fields {
  readonly [field: number]: Value | string[];
}

export function encodeMessage(fields: Fields): Uint8Array {
  const writer = new BinaryWriter();
  const entries = Object.entries(fields) as [string, Value | string[]][];
  for (const [key, value] of entries.flatMap(([field, values]) =>
    [values].flat().map((one) => [field, one] as const),
  )) {
    if (typeof value === 'string') {
      writer.tag(Number(key), WireType.LengthDelimited).string(value);
    } else if (typeof value === 'object') {
      writer.tag(Number(key), WireType.LengthDelimited).bytes(encodeMessage(value));
    } else {
      writer.tag(Number(key), WireType.Varint).int64(BigInt(value));
    }
  }
  return writer.finish();
}

/** A received protobuf message, read by field number. An absent field gives protobuf's zero value. */
export class Message {
  readonly #numbers = new Map<number, bigint | string>();
  readonly #chunks = new Map<number, Uint8Array[]>();

  constructor(bytes: Uint8Array = new Uint8Array()) {
    const reader = new BinaryReader(bytes);
    while (reader.pos < reader.len) {
      const [field, type] = reader.tag();
      if (type === WireType.Varint) {
        this.#numbers.set(field, reader.int64());
      } else if (type === WireType.LengthDelimited) {
        const chunks = this.#chunks.get(field) ?? [];
        chunks.push(reader.bytes());
        this.#chunks.set(field, chunks);
      } else {
        reader.skip(type, field);
      }
    }
  }

  number(field: number): number {
    return Number(this.#numbers.get(field) ?? 0);
  }

  /** A uint64 in decimal, which a number would round. */
  id(field: number): string {
    return String(BigInt.asUintN(64, BigInt(this.#numbers.get(field) ?? 0)));
  }

  text(field: number): string {
    return this.texts(field).at(-1) ?? '';
  }

  texts(field: number): string[] {
    return (this.#chunks.get(field) ?? []).map((chunk) => Buffer.from(chunk).toString());
  }

  message(field: number): Message {
    return new Message(this.#chunks.get(field)?.at(-1));
  }

  messages(field: number): Message[] {
    return (this.#chunks.get(field) ?? []).map((chunk) => new Message(chunk));
  }

  textMap(field: number): Map<string, string> {
    return new Map(this.messages(field).map((entry) => [entry.text(1), entry.text(2)]));
  }
}
