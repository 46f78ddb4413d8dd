// The admin's kubeconfig in pki/, which stands alone, and root's, which names the files and so needs no renewal.
import { readFile, readlink } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { jsonText } from '../../base/data.ts';
import { tolerate } from '../../base/errors.ts';
import { exists, readIfExists, writeDurably } from '../../base/files.ts';
import { BALANCER_URL } from '../../model/names.ts';
import { paths } from '../../model/paths.ts';
import { recordEvent } from '../events.ts';
import { placeFile } from '../placed.ts';
import type { NodeState } from '../state.ts';
import { makeAgain } from '../stored-twice.ts';
import { pkiFiles, readCredentials } from './files.ts';
import { embeddedKubeconfig, programKubeconfig } from './kubeconfig.ts';

export const ROOT_KUBECONFIG = '/root/.kube/config';

const fields = z.record(z.string(), z.unknown());
const kubeconfigSchema = z.looseObject({
  clusters: z.array(z.looseObject({ name: z.string(), cluster: fields })),
  users: z.array(z.looseObject({ name: z.string(), user: fields })),
  contexts: z.array(z.looseObject({ name: z.string(), context: fields })).nullish(),
});
export type Kubeconfig = z.output<typeof kubeconfigSchema>;

/** Holdfast writes JSON, and kubectl writes any file that it changes back as YAML. */
async function parseKubeconfig(text = ''): Promise<Kubeconfig | undefined> {
  try {
    const value = text.startsWith('{')
      ? JSON.parse(text)
      : (await import('../../base/yaml.ts')).parseYaml(text, 'a kubeconfig', { kubernetes: true })[0]?.value;
    return kubeconfigSchema.safeParse(value).data;
  } catch {
    return undefined;
  }
}

/** Gives the cluster and the user of that name the credentials that `source` has, and keeps all else. */
export function withCredentialsOf(source: Kubeconfig, kubeconfig: Kubeconfig, name: string): Kubeconfig {
  const isCredential = ([key]: [string, unknown]): boolean => /^(certificate-authority|client-)/.test(key);
  const renewed = (old: object, fresh: object = {}): Record<string, unknown> =>
    Object.fromEntries([
      ...Object.entries(old).filter((field) => !isCredential(field)),
      ...Object.entries(fresh).filter(isCredential),
    ]);
  return {
    ...kubeconfig,
    clusters: kubeconfig.clusters.map((entry) =>
      entry.name === name ? { ...entry, cluster: renewed(entry.cluster, source.clusters[0]?.cluster) } : entry,
    ),
    users: kubeconfig.users.map((entry) =>
      entry.name === name ? { ...entry, user: renewed(entry.user, source.users[0]?.user) } : entry,
    ),
  };
}

/** Whoever has this file in KUBECONFIG keeps what they have added to it. One that cannot be renewed in place is set aside. */
export async function writeAdminKubeconfig({ cluster: { clusterName: name } }: NodeState): Promise<void> {
  const credentials = await readCredentials('admin');
  const fresh = kubeconfigSchema.parse(embeddedKubeconfig({ name, server: BALANCER_URL, credentials }));
  const write = (kubeconfig: Kubeconfig): Promise<unknown> => writeDurably(paths.adminKubeconfig, jsonText(kubeconfig));
  const text = await readIfExists(paths.adminKubeconfig);
  const present = await parseKubeconfig(text);
  if (present && [present.clusters, present.users].every((list) => list.some((each) => each.name === name))) {
    await write(withCredentialsOf(fresh, present, name));
  } else if (text) {
    await makeAgain(paths.adminKubeconfig, "the admin's leaf", () => write(fresh));
  } else {
    await write(fresh);
  }
}

/** For a node whose leaves are all good: writes a server's again if it is missing, cut short, or has other credentials. */
export async function mendAdminKubeconfig(state: NodeState): Promise<void> {
  if (state.node.role !== 'server') {
    return;
  }
  const [text = '', credentials] = await Promise.all([readIfExists(paths.adminKubeconfig), readCredentials('admin')]);
  if (!Object.values(credentials).every((pem) => text.includes(Buffer.from(pem).toString('base64')))) {
    await writeAdminKubeconfig(state);
    const message = `made ${paths.adminKubeconfig} again from the admin's leaf`;
    await recordEvent({ component: 'certificates', action: 'remade', message, requestedBy: 'holdfast' });
  }
}

function rootKubeconfig(name: string): Kubeconfig {
  return kubeconfigSchema.parse(programKubeconfig('admin', BALANCER_URL, name));
}

/**
 * Release 0.1 made root's kubeconfig a link into pki/, where what root adds would go with a reset. This makes it a file
 * with the same entries. Reset removes that only if it holds nothing of root's.
 */
export async function detachRootKubeconfig(clusterName: string): Promise<void> {
  const target = await tolerate(readlink(ROOT_KUBECONFIG), 'ENOENT', 'ENOTDIR', 'EINVAL');
  if (target === undefined || resolve(dirname(ROOT_KUBECONFIG), target) !== paths.adminKubeconfig) {
    return;
  }
  const own = rootKubeconfig(clusterName);
  const text = await readIfExists(paths.adminKubeconfig);
  const present = text ? await parseKubeconfig(text) : own;
  const kubeconfig = present && withCredentialsOf(own, present, clusterName);
  const write = isDeepStrictEqual(kubeconfig, own) ? placeFile : writeDurably;
  // What cannot be read is copied, with one line more, since an identical file would count as written already.
  await write(ROOT_KUBECONFIG, kubeconfig ? jsonText(kubeconfig) : `${text}\n`, 0o600);
  const message = `made ${ROOT_KUBECONFIG} a file of its own, with all that it held as a link`;
  await recordEvent({ component: 'certificates', action: 'detached', message, requestedBy: 'holdfast' });
}

/** Gives root a kubeconfig unless it has one. Returns whether root's kubectl then reaches this cluster. */
export async function provideRootKubeconfig(clusterName: string): Promise<boolean> {
  await detachRootKubeconfig(clusterName);
  if (!(await exists(ROOT_KUBECONFIG))) {
    await placeFile(ROOT_KUBECONFIG, jsonText(rootKubeconfig(clusterName)), 0o600);
    return true;
  }
  const kubeconfig = await parseKubeconfig(await readIfExists(ROOT_KUBECONFIG));
  const context = kubeconfig?.contexts?.find(({ name }) => name === kubeconfig['current-context'])?.context;
  const cluster = kubeconfig?.clusters.find(({ name }) => name === context?.cluster)?.cluster;
  const authority = pkiFiles.authority('cluster');
  return (
    cluster?.['certificate-authority'] === authority ||
    cluster?.['certificate-authority-data'] === (await readFile(authority, 'base64'))
  );
}
