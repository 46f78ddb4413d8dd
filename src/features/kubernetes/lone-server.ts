// A leader exits when the API is slow for 10 s. That lets another server take over, and gains a lone one nothing.
import { commandLineOf } from '../../base/proc.ts';
import { loop, Watched } from '../../base/tasks.ts';
import { HOUR } from '../../base/time.ts';
import type { Program, ProgramName } from '../../model/program.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import { onceApiAnswers } from '../../runtime/when.ts';

const ELECTED: readonly ProgramName[] = ['kube-controller-manager', 'kube-scheduler'];
const NO_ELECTION = '--leader-elect=false';
const LEASES = '/apis/coordination.k8s.io/v1/namespaces/kube-system/leases';

/** The scheduler heeds this flag beside its config file. A user's own `leader-elect` stands. */
export function withoutElection(program: Program): Program {
  const isChosen = program.command.some((flag) => flag.startsWith('--leader-elect='));
  return ELECTED.includes(program.name) && !isChosen
    ? { ...program, command: [...program.command, NO_ELECTION] }
    : program;
}

/**
 * Runs the controller manager and the scheduler without election while the cluster has one server. A second is in the
 * address book from its admission, well before it has a vote in etcd and so an API server for its own two.
 */
export function electingOnlyAmongSeveral(context: NodeContext): Part<never> {
  const { api, members, states } = context;
  const isAlone = new Watched(members.servers.length === 1);
  members.subscribe(() => isAlone.set(members.servers.length === 1));
  const runs = new Watched('');
  const elected = () => states.value.filter(({ name }) => ELECTED.includes(name));
  states.subscribe(() => runs.set(String(elected().map(({ pid, phase }) => `${pid} ${phase}`))));

  // A Lease that nobody renews reads as a leader that has died, to roll-outs and to monitoring.
  const dropLeases = loop({ name: 'unused Leases', interval: HOUR, on: [runs] }, async (signal) => {
    for (const { name, pid, phase } of elected()) {
      if (isAlone.value && phase === 'ready' && pid && (await commandLineOf(pid)).includes(NO_ELECTION)) {
        await api.remove(`${LEASES}/${name}`, { signal });
      }
    }
  });
  return {
    tasks: [onceApiAnswers(context, dropLeases)],
    gates: [{ on: [isAlone], pass: (program) => (isAlone.value ? withoutElection(program) : program) }],
  };
}
