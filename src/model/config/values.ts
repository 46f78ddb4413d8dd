import { isIP } from 'node:net';
import * as z from 'zod';
import { messageOf } from '../../base/errors.ts';
import { describeRangeFault } from '../../base/ranges.ts';
import { parseDuration } from '../../base/time.ts';

const LABEL = '[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?';
const QUALIFIED = '[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?';
const DOMAIN = new RegExp(`^${LABEL}(\\.${LABEL})*$`);

/** These already stand for the API or for loopback, in certificates and in the hosts file. */
const RESERVED_NAMES = /^(api|kubernetes|localhost|ip6-localhost|ip6-loopback)(\.|$)/;

export const dnsLabel = z
  .string()
  .regex(new RegExp(`^${LABEL}$`), 'must be at most 63 lower-case letters, digits and dashes');

export const domain = z.string().max(253).regex(DOMAIN, 'must be a lower-case DNS name');

export const nodeName = domain
  .max(63, 'must be at most 63 characters')
  .refine((name) => !RESERVED_NAMES.test(name), 'is reserved for the API or for loopback')
  .refine((name) => !/^[\d.]+$/.test(name), 'must not be a number or an address')
  .refine((name) => !/\.(svc|k8s\.local)(\.|$)/.test(name), 'must not be a name inside the cluster');

export const address = z.string().refine((text) => isIP(text) !== 0 && !text.includes('%'), 'must be an IP address');

export const hostOrAddress = z
  .string()
  .max(253)
  .refine((text) => isIP(text) !== 0 || DOMAIN.test(text.toLowerCase().replace(/^\*\./, '')), {
    error: 'must be a DNS name or an IP address',
  });

/** An IPv4 range whose prefix length lies between the two bounds. */
export function range(widest: number, narrowest: number): z.ZodString {
  return z.string().superRefine((text, context) => {
    const fault = describeRangeFault(text, widest, narrowest);
    if (fault) {
      context.addIssue(fault);
    }
  });
}

/** Kept as typed; `parseDuration` gives its milliseconds. */
export const duration = z
  .string({ error: 'must be a number and a unit, such as 90s, 15m or 24h' })
  .superRefine((text, context) => {
    try {
      parseDuration(text);
    } catch (error) {
      context.addIssue(`${messageOf(error)}; write a number and a unit, such as 90s, 15m or 24h`);
    }
  });

/** YAML reads `true` and `2` as other types where the author meant text. */
export const text = z
  .union([z.string(), z.number(), z.boolean()], { error: 'must be text, a number, true or false' })
  .transform(String)
  .refine((value) => !/\p{Cc}/u.test(value), 'must be one line with no control characters');

/** People write a lone value where a list of one is meant. */
export function listOf<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z.preprocess((value) => (Array.isArray(value) ? value : [value]), z.array(item).max(256));
}

export const labelKey = z
  .string()
  .max(317)
  .regex(new RegExp(`^(${LABEL}(\\.${LABEL})*/)?${QUALIFIED}$`), 'is not a valid label key');

export const labelValue = text.refine((value) => new RegExp(`^(${QUALIFIED})?$`).test(value), {
  error: 'must be at most 63 letters, digits, dashes, dots and underscores',
});

const taintFields = z.strictObject({
  key: labelKey,
  value: labelValue.optional(),
  effect: z.enum(['NoSchedule', 'PreferNoSchedule', 'NoExecute']),
});

export type Taint = z.output<typeof taintFields>;

/** Written as fields, or as kubectl writes it: "key=value:NoSchedule". */
export const taint: z.ZodType<Taint> = z.preprocess((value) => {
  if (typeof value !== 'string') {
    return value;
  }
  const [pair = '', ...effect] = value.split(':');
  const [key, ...rest] = pair.split('=');
  return { key, value: rest.length > 0 ? rest.join('=') : undefined, effect: effect.join(':') };
}, taintFields);

export const httpUrl = z
  .string()
  .refine((url) => /^https?:\/\/[^\s\p{Cc}]+$/u.test(url) && URL.canParse(url), 'must be an http:// or https:// URL');
