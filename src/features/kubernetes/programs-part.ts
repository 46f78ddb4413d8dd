import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { exists, listFolder } from '../../base/files.ts';
import { loop, Watched } from '../../base/tasks.ts';
import { HOUR } from '../../base/time.ts';
import { paths } from '../../model/paths.ts';
import type { ProgramName } from '../../model/program.ts';
import type { NodeContext, Part } from '../../runtime/context.ts';
import { placeFile } from '../../runtime/placed.ts';
import { type HostFacts, readHostFacts } from '../../runtime/programs/host-facts.ts';
import { type ImagesStatus, importingImages } from '../components/importing.ts';
import { provideApiFiles } from './api-files.ts';
import { programsFor } from './programs/all.ts';

/** Says which programs should run, and provides what they need beyond their own files. */
export async function programsPart(context: NodeContext): Promise<Part> {
  const { node, cluster, config, installed, serials, namesReady, podNetworkReady, ready } = context;
  const host = new Watched<HostFacts | undefined>(undefined);
  const images = new Watched<ImagesStatus | undefined>(undefined);
  const rolesExist = new Watched(node.value.registered);
  ready.subscribe(() => rolesExist.set(rolesExist.value || ready.value.has('kube-apiserver')));

  const etcd =
    node.value.role === 'server' ? await (await import('../etcd/data/guarding.ts')).etcdDataPart(context) : undefined;

  const provide = loop({ name: "programs' inputs", interval: HOUR, on: [cluster, config, installed] }, async () => {
    const [facts] = await Promise.all([readHostFacts(), provideInputs(context)]);
    host.set(facts);
  });

  /** Nothing starts before its inputs exist. */
  const missingInputs = (): Partial<Record<ProgramName, string | undefined>> => {
    // A pod that starts before the pause image is there fails, and then backs off.
    const imports = images.value ? undefined : 'the images to be imported';
    return {
      etcd: namesReady.value ? undefined : "its peers' names in the hosts file",
      kubelet: podNetworkReady.value ? imports : 'the pod network',
      // The first server may be registered before the API server has made kube-proxy's role.
      'kube-proxy': rolesExist.value ? undefined : 'the API server to be ready',
    };
  };
  const on = [node, cluster, config, installed, host, serials, namesReady, podNetworkReady, images, rolesExist];
  const describe = loop({ name: 'programs', interval: HOUR, on: etcd ? [...on, etcd.gate] : on }, async () => {
    if (!serials.value || !host.value) {
      return;
    }
    const inputs = { node: node.value, cluster: cluster.value, config: config.value, installed: installed.value };
    const plain = programsFor({ ...inputs, host: host.value, kubeletSerial: serials.value['kubelet-server'] });
    const programs = plain.map((program) => (program.name === 'etcd' && etcd ? etcd.gate.guard(program) : program));
    const retired = node.value.retired && `the operator, since ${node.value.retired}`;
    const missing = missingInputs();
    context.programs.set(
      programs.map((program) => ({ ...program, waitingFor: retired ?? program.waitingFor ?? missing[program.name] })),
    );
  });
  return {
    tasks: [provide, describe, importingImages(context, images), ...(etcd?.tasks ?? [])],
    local: etcd?.local ?? [],
    peer: etcd?.peer ?? [],
    status: () => ({ images: images.value ?? { imported: false, problems: [] } }),
  };
}

async function provideInputs({ node, cluster, installed }: NodeContext): Promise<void> {
  if (node.value.role === 'server') {
    await provideApiFiles();
  }
  if (cluster.value.network === 'none') {
    await offerCniPlugins(installed.value.cniFolder);
  }
}

/** Other CNIs install their own plugin in the usual folder, and expect the standard ones to be there already. */
async function offerCniPlugins(source: string): Promise<void> {
  const wanted = ['bandwidth', 'bridge', 'host-local', 'loopback', 'portmap', 'tuning'];
  for (const name of (await listFolder(source)).filter((each) => wanted.includes(each))) {
    if (!(await exists(join(paths.cniPlugins, name)))) {
      await placeFile(join(paths.cniPlugins, name), await readFile(join(source, name)), 0o755);
    }
  }
}
