import { succeeds } from '../../../base/errors.ts';
import { SECOND } from '../../../base/time.ts';
import type { Program } from '../../../model/program.ts';
import type { ProgramState } from '../../../model/program-state.ts';
import type { NodeContext } from '../../../runtime/context.ts';
import { fingerprintOf, runningFingerprint } from '../../health/units.ts';
import type { Look } from './standing.ts';

/** Why the Node is NotReady, which a kubelet does not show to a probe. Another CNI may simply not be installed yet. */
export function whyNotReady({ cluster, problems }: NodeContext): string | undefined {
  const problem = problems.list.find(({ id }) => id === 'node-not-ready');
  return cluster.value.network === 'builtin' ? problem?.message : undefined;
}

/** `changed` names the programs that the config on trial changes. */
export function lookAtPrograms(context: NodeContext, changed: readonly string[]): Promise<Look[]> {
  const reason = changed.includes('kubelet') || changed.includes('containerd') ? whyNotReady(context) : undefined;
  const looks = context.programs.value.flatMap((program) => {
    const state = context.states.value.find(({ name }) => name === program.name);
    const isIdle = reason !== undefined && state?.name === 'kubelet' && state.phase === 'ready';
    return state ? [lookAt(program, isIdle ? { ...state, phase: 'unready', reason } : state, context)] : [];
  });
  return Promise.all(looks);
}

async function lookAt(program: Program, state: ProgramState, context: NodeContext): Promise<Look> {
  const lacksProgram = program.needs.some((name) => !context.ready.value.has(name));
  const isTrying = !lacksProgram && ['starting', 'unready', 'unresponsive'].includes(state.phase);
  return {
    state,
    current: state.pid !== undefined && (await runningFingerprint(state.pid)) === fingerprintOf(program),
    lacksProgram,
    lacksCluster: isTrying && (await lacksCluster(program, context)),
  };
}

async function lacksCluster(
  { name, needs }: Program,
  { api, members, liveServers, node }: NodeContext,
): Promise<boolean> {
  if (name === 'etcd') {
    return 2 * new Set([node.value.name, ...liveServers.value]).size <= members.servers.length;
  }
  return needs.includes('balancer') && !(await succeeds(api.get('/version', { timeout: 2 * SECOND })));
}
