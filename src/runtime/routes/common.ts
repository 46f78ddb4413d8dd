// The routes that belong to no one feature.
import * as z from 'zod';
import { MINUTE } from '../../base/time.ts';
import { statusSchema } from '../../model/status.ts';
import { type Route, route } from './route.ts';

/** A request or an answer that says nothing. */
export const nothing = z.object({});

export const status = route({ method: 'GET', path: '/v1/status', local: true, request: nothing, answer: statusSchema });

/** The status, for a caller that reads a feature's keys in it. A daemon that does not run the feature leaves them out. */
export function statusWith<Keys extends z.ZodRawShape>(
  keys: Keys,
): Route<typeof nothing, ReturnType<typeof statusSchema.extend<Keys>>> {
  return { ...status, answer: statusSchema.extend(keys) };
}

export const reload = route({
  method: 'POST',
  path: '/v1/reload',
  local: true,
  request: nothing,
  answer: nothing,
  timeout: MINUTE,
});

export const servedRoutes = route({
  method: 'GET',
  path: '/v1/routes',
  local: true,
  request: nothing,
  answer: z.object({ routes: z.array(z.string()) }),
});

export const hello = route({
  method: 'GET',
  path: '/v1/hello',
  allow: 'anyone',
  on: 'servers',
  request: nothing,
  answer: z.object({ authority: z.string(), time: z.number() }),
});
