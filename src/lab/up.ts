import { dirname } from 'node:path';
import type { Kubernetes } from '../base/clients/kubernetes.ts';
import { Failure, messageOf } from '../base/errors.ts';
import type { Progress } from '../base/progress.ts';
import { waitFor } from '../base/retry.ts';
import { MINUTE } from '../base/time.ts';
import { connectHost } from './access.ts';
import { driverFor } from './driver.ts';
import { runInNode } from './enter.ts';
import type { Lab } from './layout.ts';
import { bootLab, claimLab, removeLab } from './lifecycle.ts';
import { type GivenConfig, nodeConfigFiles } from './node-config.ts';
import type { LabRole, Plan } from './plan.ts';
import { fetchPrograms, providePrograms } from './programs.ts';
import { describeLab, type LabState } from './protocol.ts';
import { checkRequirements } from './requirements.ts';

const PATIENCE = 5 * MINUTE;

/** A lab that fails to boot is cleared away. One whose cluster fails to form is kept, so that it can be looked into. */
export async function bringUp(lab: Lab, plan: Plan, config: GivenConfig, progress: Progress): Promise<LabState> {
  await checkRequirements(plan);
  await claimLab(lab, plan);
  await prepareNodes(lab, plan, config, progress).catch(async (error: unknown) => {
    await removeLab(lab);
    throw error;
  });
  await formCluster(lab, plan, config, progress).catch((cause: unknown) => {
    throw new Failure(messageOf(cause), {
      cause,
      fix: `The nodes are still up. Look into one with "holdfast lab exec --name ${lab.name} NODE", and remove them with "holdfast lab down --name ${lab.name}".`,
    });
  });
  return describeLab(lab);
}

async function prepareNodes(lab: Lab, plan: Plan, config: GivenConfig, progress: Progress): Promise<void> {
  await driverFor(plan).prepare(progress);
  const installed = await fetchPrograms(config.checked.components, progress);
  progress.step(`Booting ${plan.nodes.map((node) => node.name).join(', ')}`);
  await bootLab(lab, plan);
  await providePrograms(lab, plan, installed);
  for (const [path, input] of Object.entries(nodeConfigFiles(config.written, installed.versions, plan.vm))) {
    const argv = ['sh', '-ec', `mkdir -p ${dirname(path)}; umask 077; cat > ${path}`];
    await Promise.all(plan.nodes.map((node) => runInNode(lab, node.name, argv, { input })));
  }
}

/** Runs the same commands that an operator runs on real hosts. */
async function formCluster(lab: Lab, plan: Plan, config: GivenConfig, progress: Progress): Promise<void> {
  const named = (role: LabRole): string[] => plan.nodes.filter((node) => node.role === role).map((node) => node.name);
  const { slowness } = driverFor(plan);
  const holdfast = async (node: string, ...args: string[]): Promise<string> =>
    (await runInNode(lab, node, ['holdfast', ...args], { timeout: PATIENCE * slowness })).trim();
  const [first, ...otherServers] = named('server');
  const workers = named('worker');
  if (first === undefined) {
    return;
  }
  progress.step(`Running "holdfast init" on ${first}`);
  // Whoever pins an old etcd for a lab means to try it.
  const waiver = config.checked.components.versions?.etcd ? ['--ignore', 'etcd-version'] : [];
  const { token } = JSON.parse(await holdfast(first, 'init', '--json', ...waiver)) as { token: string };
  const api = await connectHost(lab);
  // etcd takes in one member at a time.
  for (const server of otherServers) {
    progress.step(`Running "holdfast join" on ${server}`);
    await holdfast(server, 'join', await holdfast(first, 'token', 'create', '--role', 'server'));
  }
  if (workers.length > 0) {
    progress.step(`Running "holdfast join" on ${workers.join(', ')}`);
    // The token that init made names only the first server.
    const forWorkers = otherServers.length === 0 ? token : await holdfast(first, 'token', 'create');
    await Promise.all(workers.map((worker) => holdfast(worker, 'join', forWorkers)));
  }
  const { network, dns, kubeProxy } = config.checked;
  if (network !== 'none' && dns.enabled && kubeProxy.enabled !== false) {
    progress.step('Waiting for cluster DNS');
    await waitFor({ what: 'cluster DNS', timeout: 2 * MINUTE * slowness, tolerate: () => true }, () =>
      takesWorkloads(api),
    );
  }
}

async function takesWorkloads(api: Kubernetes): Promise<boolean> {
  const slices = await api.list<{ endpoints?: { conditions: { ready?: boolean } }[] | null }>(
    '/apis/discovery.k8s.io/v1/namespaces/kube-system/endpointslices',
    { labelSelector: 'kubernetes.io/service-name=kube-dns' },
  );
  const answers = slices.some((slice) => slice.endpoints?.some((endpoint) => endpoint.conditions.ready));
  // No pod is admitted to a namespace until it has this account.
  return answers && (await api.find('/api/v1/namespaces/default/serviceaccounts/default')) !== undefined;
}
