// What a session's two streams carry: one JSON value a line. Each end skips the kinds that it does not know.
import * as z from 'zod';
import { lines } from '../../base/clients/http.ts';
import { jsonIn } from '../../base/data.ts';
import { MiB } from '../../base/input.ts';

/** The most bytes that one request reads or writes. */
export const PIECE: number = 256 * 1024;
/** Of a command with its files, in base64. */
export const ORDER_LIMIT: number = 32 * MiB;

const plainName = z.string().regex(/^\w[-.\w]{0,250}$/);
const words = z.array(z.string().max(4096)).max(2000);

const order = z.object({
  kind: z.literal('order'),
  words,
  /** `words` name each by its `copyName`. */
  files: z.array(z.object({ name: z.string().max(4096), data: z.string() })).default([]),
  /** The built holdfast that is to run the command, in place of the node's. */
  release: z.array(z.object({ name: plainName, data: z.string() })).optional(),
  looksOnly: z.boolean().optional(),
  colour: z.boolean().optional(),
  timeZone: z.string().max(100).optional(),
  secret: z.base64url().max(100).optional(),
});
export type Order = z.output<typeof order>;

export function copyName(index: number): string {
  return `given-${index}`;
}

/** Of one connection to the status page. Without data, it is closed. */
const bytes = z.object({ kind: z.literal('bytes'), id: z.int(), data: z.string().optional() });
export type Bytes = z.output<typeof bytes>;

const failure = z.object({ message: z.string(), fix: z.string().optional(), bad: z.boolean() });

export const toNode = z.discriminatedUnion('kind', [
  order,
  z.object({ kind: z.literal('reply'), value: z.string().optional(), error: failure.optional() }),
  z.object({ kind: z.literal('connect'), id: z.int() }),
  bytes,
  z.object({ kind: z.literal('interrupt') }),
  z.object({ kind: z.literal('leave') }),
]);
export type ToNode = z.output<typeof toNode>;

export const fromNode = z.discriminatedUnion('kind', [
  z.object({ kind: z.enum(['stdout', 'stderr']), line: z.string() }),
  z.object({ kind: z.literal('confirm'), question: z.string(), onlyAtTerminal: z.boolean().optional() }),
  z.object({ kind: z.literal('file'), name: plainName }),
  z.object({ kind: z.literal('content'), data: z.string() }),
  z.object({ kind: z.literal('file-end') }),
  z.object({ kind: z.literal('certificate') }),
  z.object({
    kind: z.literal('access'),
    fresh: z.object({ authority: z.string(), cert: z.string().optional(), key: z.string().optional() }),
  }),
  z.object({ kind: z.literal('sequel'), words }),
  bytes,
  z.object({ kind: z.literal('exit'), code: z.int().min(0).max(255) }),
]);
export type FromNode = z.output<typeof fromNode>;

export async function* messagesIn<T>(stream: AsyncIterable<Buffer>, schema: z.ZodType<T>): AsyncIterable<T> {
  for await (const line of lines(stream, ORDER_LIMIT)) {
    const { data } = schema.safeParse(jsonIn(line));
    if (data !== undefined) {
      yield data;
    }
  }
}
