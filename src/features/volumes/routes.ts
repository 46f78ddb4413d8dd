import * as z from 'zod';
import { nothing } from '../../runtime/routes/common.ts';
import { route } from '../../runtime/routes/route.ts';

// These become a folder's name, so none can hold a slash or an underscore.
const name = z.string().regex(/^pvc-[0-9a-f-]{36}$/);
const objectName = z.string().regex(/^[a-z0-9][a-z0-9.-]{0,252}$/);
const identity = z.object({ name, namespace: objectName.max(63), claim: objectName });

const folder = identity.extend({
  /** Where the data is now. */
  path: z.string(),
  /** For data that is set aside, the date before which it is not deleted. */
  until: z.number().optional(),
});

export type Identity = Readonly<z.output<typeof identity>>;
export type Folder = Readonly<z.output<typeof folder>>;

const place = z.object({ path: z.string() });

export const list = route({
  method: 'GET',
  path: '/v1/volumes',
  allow: 'servers',
  request: nothing,
  answer: z.object({ folders: z.array(folder) }),
});

/** Makes a volume's folder, unless the node has it. */
export const make = route({
  method: 'POST',
  path: '/v1/volumes/make',
  allow: 'servers',
  request: identity,
  answer: place,
});

/** Leaves alone any path that is not the node's own folder for the volume of that name. */
export const setAside = route({
  method: 'POST',
  path: '/v1/volumes/set-aside',
  allow: 'servers',
  request: z.object({ name: z.string(), path: z.string(), milliseconds: z.number().min(0) }),
  answer: nothing,
});

/** Refuses if the data is gone. */
export const bringBack = route({
  method: 'POST',
  path: '/v1/volumes/bring-back',
  allow: 'servers',
  request: z.object({ name, requestedBy: z.string().max(300) }),
  answer: place,
});

/** How the class stands, for a worker's status. */
export const standing = route({
  method: 'GET',
  path: '/v1/volumes/class',
  allow: 'members',
  on: 'servers',
  request: nothing,
  answer: z.object({ state: z.enum(['on', 'off', 'aside']).catch('on'), summary: z.string() }),
});
