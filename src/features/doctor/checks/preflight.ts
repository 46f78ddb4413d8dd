import { type DoctorCheck, seen } from '../../../runtime/checks/doctor.ts';
import { configInForce } from '../../../runtime/config/in-force.ts';
import { allChecks } from '../../../runtime/features.ts';
import { clusterFile, nodeFile } from '../../../runtime/state.ts';
import { preflight } from '../../preflight/preflight.ts';

/** The preflight checks whose failure is a cause with an id of its own. */
const CAUSE_IDS: Readonly<Record<string, string>> = {
  cgroups: 'cgroup-controller-missing',
  ports: 'port-in-use',
  commands: 'required-program-missing',
};

/** Doctor has its own checks of swap and disks, which go by the kubelet's settings and write nothing. */
const ONLY_BEFORE_SETUP = ['memory', 'swap', 'disk-space', 'disk-sync', 'etcd-version'];
/** On another distribution's node, its own kubelet and ports are no conflict. */
const FOR_ANY_NODE = ['kernel', 'cgroups'];

export const preflightAgain: DoctorCheck = {
  name: 'the preflight checks',
  async run({ distribution, kubelet }) {
    const [config, node, cluster] = await Promise.all([configInForce(), nodeFile.read(), clusterFile.read()]);
    const isForeign = kubelet && distribution !== 'holdfast';
    const checks = (await allChecks()).preflight.filter(({ name }) =>
      isForeign ? FOR_ANY_NODE.includes(name) : !ONLY_BEFORE_SETUP.includes(name),
    );
    const results = await preflight({ role: node?.role ?? 'server', config, cluster, resuming: true }, checks);
    return results.flatMap(({ name, status, problems }) =>
      (status === 'waived' ? [] : problems).map(({ severity, message, fix }) => {
        const id = (severity === 'failure' && CAUSE_IDS[name]) || 'preflight-problem';
        return seen(id, `preflight ${name}`, `${message}. ${fix}`);
      }),
    );
  },
};
