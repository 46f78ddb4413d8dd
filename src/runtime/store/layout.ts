import { join } from 'node:path';
import * as z from 'zod';
import { listFolder } from '../../base/files.ts';
import { VERSION_PATTERN, type Versions, versionsSchema } from '../../model/config/components.ts';
import { paths } from '../../model/paths.ts';
import { type Stored, storedFile } from '../stored.ts';
import type { StoreName } from './catalogue.ts';

/** A file of a component. The pattern keeps a manifest from naming anything outside its folder. */
export const COMPONENT_FILE: RegExp = /^(bin\/\w[\w.-]*|lib\/\w[\w.+-]*|images\/\w[\w.-]*\.tar)$/;
export const MANIFEST_NAME = 'component.json';

const manifestSchema = z.object({
  architecture: z.enum(['amd64', 'arm64']),
  /** Where it came from, for people. */
  origin: z.string(),
  /** The SHA-256 of each file. */
  files: z.record(z.string().regex(COMPONENT_FILE), z.string()),
  /** The name of the image that the cluster runs, in a component that is an image. */
  image: z.string().optional(),
});
export type Manifest = z.infer<typeof manifestSchema>;

/** Where a node looks for components, in order. */
export const NODE_STORES: readonly string[] = [paths.store, paths.sharedStore];

export function manifestFile(folder: string): Stored<Manifest> {
  return storedFile(join(folder, MANIFEST_NAME), manifestSchema);
}

/** Which version a store offers when none is pinned, so that adding another beside it changes nothing. */
export function defaultsFile(store: string): Stored<Partial<Versions>> {
  return storedFile(join(store, 'defaults.json'), versionsSchema.partial());
}

export async function versionsIn(store: string, component: StoreName): Promise<string[]> {
  return (await listFolder(join(store, component))).filter((name) => VERSION_PATTERN.test(name));
}
