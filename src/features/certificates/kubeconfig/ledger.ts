// Which kubeconfigs there are. Signing needs no API, so a record starts as a file on the server that signed, and that
// server's daemon copies it into the API, where it outlives the server. No record holds a key.
import { basename } from 'node:path';
import type { Kubernetes } from '../../../base/clients/kubernetes.ts';
import type { ConfigMap } from '../../../base/clients/kubernetes-types.ts';
import { jsonIn } from '../../../base/data.ts';
import { messageOf } from '../../../base/errors.ts';
import { listFolder } from '../../../base/files.ts';
import { log } from '../../../base/log.ts';
import { DAY } from '../../../base/time.ts';
import { paths } from '../../../model/paths.ts';
import { ROSTER_LABEL, SYSTEM_CONFIG_MAPS } from '../../../runtime/roster.ts';
import { type Stored, storedFile } from '../../../runtime/stored.ts';
import { type Issued, issuedSchema } from '../routes.ts';

const FOLDER = `${paths.state}/kubeconfigs`;
const KEPT_AFTER_EXPIRY = 7 * DAY;

export function issuedFile(id: string): Stored<Issued> {
  return storedFile(`${FOLDER}/${id}.json`, issuedSchema);
}

/** Those that this server signed. One damaged record hides no other. */
export async function readIssuedHere(): Promise<Issued[]> {
  const records: Issued[] = [];
  for (const name of (await listFolder(FOLDER)).filter((each) => /^\w+\.json$/.test(each))) {
    const record = await issuedFile(basename(name, '.json'))
      .read()
      .catch((error: unknown) => log.warn(messageOf(error)));
    records.push(...(record ? [record] : []));
  }
  return records;
}

export async function listPublished(api: Kubernetes, signal: AbortSignal): Promise<Issued[]> {
  const labelSelector = `${ROSTER_LABEL}=kubeconfig`;
  const entries = await api.list<ConfigMap>(SYSTEM_CONFIG_MAPS, { labelSelector, signal });
  return entries.flatMap(({ data }) => issuedSchema.safeParse(jsonIn(data?.record ?? '')).data ?? []);
}

function isStale({ expires }: Issued): boolean {
  return Date.parse(expires) + KEPT_AFTER_EXPIRY < Date.now();
}

/** Copies this server's records into the API, and forgets those that expired long ago. */
export async function publishIssued(api: Kubernetes, signal: AbortSignal): Promise<void> {
  const here = await readIssuedHere();
  if (here.length === 0) {
    return;
  }
  const published = await listPublished(api, signal);
  for (const record of here.filter((each) => !isStale(each) && !published.some(({ id }) => id === each.id))) {
    const metadata = { name: `kubeconfig.${record.id}`, labels: { [ROSTER_LABEL]: 'kubeconfig' } };
    const entry = {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata,
      data: { format: '1', record: JSON.stringify(record) },
    };
    await api.apply(`${SYSTEM_CONFIG_MAPS}/${metadata.name}`, entry, { signal });
  }
  for (const { id } of published.filter(isStale)) {
    await api.remove(`${SYSTEM_CONFIG_MAPS}/kubeconfig.${id}`, { signal });
  }
  for (const { id } of here.filter(isStale)) {
    await issuedFile(id).remove();
  }
}
