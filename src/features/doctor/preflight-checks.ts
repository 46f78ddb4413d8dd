import { type Check, seen } from '../../runtime/checks/doctor.ts';
import type { Check as PreflightCheck } from '../../runtime/checks/preflight.ts';
import { configInForce } from '../../runtime/config/in-force.ts';
import { clusterFile, nodeFile } from '../../runtime/state.ts';
import { conflictChecks } from '../preflight/checks/conflicts.ts';
import { kernelChecks } from '../preflight/checks/kernel.ts';
import { networkChecks } from '../preflight/checks/network.ts';
import { systemChecks } from '../preflight/checks/system.ts';
import { preflight } from '../preflight/preflight.ts';

/** The preflight checks whose failure is a cause with an id of its own. */
const CAUSE_IDS: Readonly<Record<string, string>> = {
  cgroups: 'cgroup-controller-missing',
  ports: 'port-in-use',
  commands: 'required-program-missing',
};

/** Doctor has its own checks of swap and disks, which go by the kubelet's settings and write nothing. */
const FOR_HOLDFAST: readonly PreflightCheck[] = [...systemChecks, ...kernelChecks, ...conflictChecks, ...networkChecks];

export const PREFLIGHT_CHECK: Check = {
  name: 'the preflight checks',
  async run({ distribution, kubelet }) {
    const [config, node, cluster] = await Promise.all([configInForce(), nodeFile.read(), clusterFile.read()]);
    // On another distribution's node, its own kubelet and ports are no conflict.
    const checks = kubelet && distribution !== 'holdfast' ? kernelChecks : FOR_HOLDFAST;
    const results = await preflight({ role: node?.role ?? 'server', config, cluster, resuming: true }, checks);
    return results.flatMap(({ name, status, problems }) =>
      (status === 'waived' ? [] : problems).map(({ severity, message, fix }) => {
        const id = (severity === 'failure' && CAUSE_IDS[name]) || 'preflight-problem';
        return seen(id, `preflight ${name}`, `${message}. ${fix}`);
      }),
    );
  },
};
