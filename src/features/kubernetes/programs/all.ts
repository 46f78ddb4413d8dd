import { nodeSettingsOf } from '../../../model/config/node-settings.ts';
import type { Program } from '../../../model/program.ts';
import type { Inputs } from '../../../runtime/programs/inputs.ts';
import { containerd } from './containerd.ts';
import { kubeApiserver } from './kube-apiserver.ts';
import { kubeControllerManager } from './kube-controller-manager.ts';
import { kubeProxy } from './kube-proxy.ts';
import { kubeScheduler } from './kube-scheduler.ts';
import { kubelet } from './kubelet.ts';

const ON_SERVERS = [kubeApiserver, kubeControllerManager, kubeScheduler];
const ON_EVERY_NODE = [containerd, kubelet];

export function programs(inputs: Inputs): Program[] {
  const { node, config, cluster } = inputs;
  const makers = [
    ...(node.role === 'server' ? ON_SERVERS : []),
    ...ON_EVERY_NODE,
    ...(nodeSettingsOf(node.role, config, cluster).kubeProxy ? [kubeProxy] : []),
  ];
  return makers.map((make) => make(inputs));
}
