// The daemon takes about half a second to load and look round. What a new node starts first needs nothing from it.

import { readFile } from 'node:fs/promises';
import { startUnits } from '../../base/clients/systemd.ts';
import { Failure, succeeds } from '../../base/errors.ts';
import { exists } from '../../base/files.ts';
import { waitFor } from '../../base/retry.ts';
import { SECOND } from '../../base/time.ts';
import type { Config } from '../../model/config/schema.ts';
import { internalZone } from '../../model/names.ts';
import { paths } from '../../model/paths.ts';
import { type Program, type ProgramName, unitOf } from '../../model/program.ts';
import { currentUser, recordEvent } from '../../runtime/events.ts';
import { allPrograms } from '../../runtime/features.ts';
import { MemberBook } from '../../runtime/members.ts';
import { serialOf } from '../../runtime/pki/expiry.ts';
import { pkiFiles } from '../../runtime/pki/files.ts';
import { readHostFacts } from '../../runtime/programs/host-facts.ts';
import type { Inputs } from '../../runtime/programs/inputs.ts';
import type { NodeState } from '../../runtime/state.ts';
import { locate } from '../../runtime/store/installed.ts';
import { writeBalancerList } from '../balancer/list.ts';
import { importImages } from '../components/images.ts';
import { linkCniPlugins } from '../container-runtime/cni-plugins.ts';
import { writeProgram } from '../health/units.ts';
import { provideApiFiles } from '../kubernetes/api-files.ts';
import { writeHostsBlock } from '../names/hosts.ts';
import { buildZone } from '../names/zone.ts';
import { requireNoPolicies } from '../network-policy/head-start.ts';
import { PodNetworkKeeper, wantedPodNetwork } from '../pod-network/keeper.ts';

export interface HeadStart {
  /** Resolves once what is left may run beside the daemon. */
  readonly beforeDaemon: Promise<unknown>;
  readonly whole: Promise<unknown>;
}

/**
 * Starts what the node would wait for longest: on a cluster's first server etcd and the API server, on a later one the
 * balancer and containerd with its images, and on a worker all of its programs. The daemon adopts them as it does after
 * its own restart. Nothing here fails: the daemon meets any fault again, and reports it with the program's own words.
 */
export function giveHeadStart(state: NodeState, config: Config, signal: AbortSignal): HeadStart {
  const isWorker = state.node.role === 'worker';
  // Two processes that made the packet rules at once could each add the same one.
  const podNetwork = isWorker ? succeeds(makePodNetwork(state)) : Promise.resolve(false);
  const startPrograms = async (): Promise<void> => {
    const [installed, host] = await Promise.all([locate(state.node.versions), readHostFacts()]);
    const kubeletSerial = serialOf(await readFile(pkiFiles.leaf('kubelet-server'), 'utf8'));
    const inputs = { ...state, config, installed, host, kubeletSerial };
    const start = starter(await allPrograms(inputs), signal);
    if (state.node.etcd?.state === 'new') {
      await startControlPlane(inputs, start);
      return;
    }
    const begun = await Promise.all([
      succeeds(startBalancer(start)),
      succeeds(startRuntime(inputs, start, signal)),
      podNetwork,
      isWorker && succeeds(requireNoPolicies(state, signal)),
    ]);
    if (begun.every(Boolean)) {
      await start('kubelet');
      await start('kube-proxy');
    }
  };
  return { beforeDaemon: podNetwork, whole: succeeds(startPrograms()) };
}

async function makePodNetwork(state: NodeState): Promise<void> {
  if (state.cluster.network === 'builtin') {
    const wanted = wantedPodNetwork(state, await MemberBook.open());
    if (!wanted) {
      throw new Failure(`${state.node.name} has no pod range yet`);
    }
    await new PodNetworkKeeper().keep(wanted);
  }
}

/**
 * The API server does not wait for etcd here, as it does at every later start. A lone new member elects itself within
 * a second, and holds connections until it has; the API server allows it twenty.
 */
async function startControlPlane(inputs: Inputs, start: Start): Promise<void> {
  await writeHostsBlock(buildZone(internalZone(inputs.cluster), [inputs.node], []));
  await start('etcd');
  await provideApiFiles();
  await start('kube-apiserver');
}

async function startBalancer(start: Start): Promise<void> {
  await writeBalancerList((await MemberBook.open()).servers);
  await start('balancer');
}

async function startRuntime(inputs: Inputs, start: Start, signal: AbortSignal): Promise<void> {
  await start('containerd');
  if (inputs.cluster.network === 'builtin') {
    await linkCniPlugins(inputs.installed.cniFolder);
  }
  // ctr would wait too, but looks only once a second.
  await waitFor({ what: 'containerd', timeout: 5 * SECOND, interval: 10, signal }, () =>
    exists(paths.containerdSocket),
  );
  await importImages(inputs.installed, inputs.node.role, signal);
}

type Start = (name: ProgramName) => Promise<void>;

function starter(programs: readonly Program[], signal: AbortSignal): Start {
  return async (name) => {
    const program = programs.find((each) => each.name === name);
    if (!program) {
      throw new Failure(`this node runs no ${name}`);
    }
    await writeProgram(program);
    await startUnits([unitOf(name)], { signal });
    void recordEvent({ component: name, action: 'started', message: `started ${name}`, requestedBy: currentUser() });
  };
}
