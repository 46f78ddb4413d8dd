import { createHash } from 'node:crypto';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { Failure } from '../../../base/errors.ts';
import { packImage } from '../image-archive.ts';
import { SHIPPED_DIGESTS } from './digests.ts';
import { downloadBytes, downloadFile } from './download.ts';
import type { SourceContext } from './source.ts';

const ACCEPTED = [
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
  'application/vnd.docker.distribution.manifest.v2+json',
].join(', ');

const blob = z.object({ digest: z.string().regex(/^sha256:[0-9a-f]{64}$/) });
const platform = z.object({ os: z.string(), architecture: z.string() });
const indexSchema = z.object({ manifests: z.array(blob.extend({ platform: platform.optional() })) });
const manifestSchema = z.object({ config: blob, layers: z.array(blob).max(128) });

/** Saves a multi-platform image from a registry that asks for no login. Every part is checked against its digest. */
export async function pullImage(
  name: string,
  addressOf: (hostAndPath: string) => string,
  destination: string,
  context: SourceContext,
): Promise<void> {
  const [, registry, repository, tag] = /^([^/]+)\/(.+):([^:]+)$/.exec(name) ?? [];
  const base = addressOf(`${registry}/v2/${repository}`);
  const hexOf = ({ digest }: { digest: string }): string => digest.slice('sha256:'.length);
  const read = async <T>(reference: string, digest: string | undefined, schema: z.ZodType<T>): Promise<T> => {
    const bytes = await downloadBytes(`${base}/manifests/${reference}`, context, ACCEPTED);
    if (digest !== undefined && digest !== createHash('sha256').update(bytes).digest('hex')) {
      throw new Failure(`the manifest of ${name} does not match its digest`);
    }
    try {
      return schema.parse(JSON.parse(bytes.toString()));
    } catch (cause) {
      throw new Failure(`the answer for ${name} is not an image manifest`, { cause });
    }
  };
  const { manifests } = await read(tag ?? '', SHIPPED_DIGESTS[name], indexSchema);
  const chosen = manifests.find(
    ({ platform }) => platform?.os === 'linux' && platform.architecture === context.architecture,
  );
  if (!chosen) {
    throw new Failure(`${name} has no image for linux/${context.architecture}`);
  }
  const { config, layers } = await read(chosen.digest, hexOf(chosen), manifestSchema);
  const folder = join(context.scratch, 'image');
  await mkdir(folder);
  for (const part of [config, ...layers]) {
    await downloadFile(`${base}/blobs/${part.digest}`, join(folder, hexOf(part)), hexOf(part), context);
  }
  await packImage({ folder, name, config: hexOf(config), layers: layers.map(hexOf) }, destination);
}
