import { createPublicKey, sign, verify } from 'node:crypto';
import * as z from 'zod';

export const signedSchema = z.object({ text: z.string(), signature: z.base64() });
export type Signed = z.output<typeof signedSchema>;

/** The purpose keeps a signature made for anything else from passing. */
export function signText(purpose: string, text: string, authorityKey: string): Signed {
  return { text, signature: sign('sha256', Buffer.from(purpose + text), authorityKey).toString('base64') };
}

/** Undefined unless this authority signed it for this purpose. */
export function verifyText(purpose: string, received: unknown, authority: string): Signed | undefined {
  const signed = signedSchema.safeParse(received).data;
  const key = createPublicKey(authority);
  const isGenuine =
    signed && verify('sha256', Buffer.from(purpose + signed.text), key, Buffer.from(signed.signature, 'base64'));
  return isGenuine ? signed : undefined;
}
