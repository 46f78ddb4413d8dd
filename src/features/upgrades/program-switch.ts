import { showUnits } from '../../base/clients/systemd.ts';
import { Failure, messageOf } from '../../base/errors.ts';
import { log } from '../../base/log.ts';
import { commandLineOf } from '../../base/proc.ts';
import { silent } from '../../base/progress.ts';
import { waitFor } from '../../base/retry.ts';
import { MINUTE, monotonic, SECOND } from '../../base/time.ts';
import { COMPONENT_NAMES, type ComponentName, type Versions, versionsSchema } from '../../model/config/components.ts';
import { unitOf } from '../../model/program.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { Unavailable } from '../../runtime/routes/call.ts';
import { CATALOGUE } from '../../runtime/store/catalogue.ts';
import { findComponent } from '../../runtime/store/installed.ts';
import { linkKubectl } from '../components/kubectl-link.ts';
import type { ProgramSwitch } from '../rollouts/node/host.ts';
import { awaitControllers } from '../rollouts/rollout/controller-manager.ts';
import type { NodeKeeper } from './pinned-node.ts';
import { type RunningVersions, whyNotSupported } from './plan.ts';
import { obtainRelease, runningRelease, switchRelease } from './releases.ts';

/** A program that runs this long without being ready is left to the roll-out's health check. */
const STAYS_UP = 10 * SECOND;

/** How a roll-out moves one node from some versions to others. Components that the node does not run are ignored. */
export function programSwitch(context: NodeContext, keeper: NodeKeeper): ProgramSwitch {
  const { node, config, members } = context;
  const own = COMPONENT_NAMES.filter((name) => node.value.role === 'server' || !CATALOGUE[name].serversOnly);
  const only = (names: readonly ComponentName[], versions: RunningVersions): RunningVersions =>
    Object.fromEntries(Object.entries(versions).filter(([name]) => names.some((each) => each === name)));
  const merged = (changes: RunningVersions): Versions => versionsSchema.parse({ ...node.value.versions, ...changes });
  const current = async (): Promise<RunningVersions> => ({
    ...only(own, node.value.versions),
    holdfast: runningRelease(),
  });
  return {
    current,
    // "holdfast upgrade" has checked only the nodes that were there, and a pool can be edited by hand.
    async checkSkew(wanted, signal) {
      const { role } = node.value;
      const asksApi = role === 'worker' && wanted.kubernetes !== undefined;
      const served = asksApi ? await servedVersion(context, signal) : undefined;
      const reason = whyNotSupported(role, await current(), wanted, served);
      if (reason) {
        throw new Failure(reason);
      }
    },
    async prepare(wanted, signal) {
      const { ensureComponents } = await import('../components/store.ts');
      const { components, proxy } = config.value;
      const versions = merged(only(own, wanted));
      const progress = { ...silent, step: log.info, warn: log.warn };
      await ensureComponents({ ...components, versions }, { progress, signal, proxy, role: node.value.role });
      for (const component of own.filter((name) => versions[name] !== node.value.versions[name])) {
        await verify(component, versions[component]);
      }
      if (wanted.holdfast !== undefined && wanted.holdfast !== runningRelease()) {
        await obtainRelease(wanted.holdfast, members.servers, signal);
      }
    },
    async activate(wanted, direction, signal) {
      if (wanted.holdfast !== undefined) {
        await switchRelease(wanted.holdfast, signal);
        // Here the restart has its turn in the roll-out, and the health check comes after it.
        if (direction === 'forward') {
          await keeper.fetch(signal, 5 * MINUTE);
          await keeper.adopt(signal);
        }
      }
      // A newer etcd may already have rewritten its data in a form that the older cannot read.
      const movable = own.filter((name) => direction === 'forward' || name !== 'etcd');
      const versions = merged(only(movable, wanted));
      await context.updateNode({ versions });
      await linkKubectl(node.value);
      const firstSeen = new Map<number, number>();
      const what = 'the programs to run their new versions';
      await waitFor({ what, timeout: 10 * MINUTE, interval: 250, signal }, () =>
        haveSwitched(context, versions, direction, firstSeen),
      );
      if (node.value.role === 'server' && direction === 'forward' && (wanted.kubernetes ?? wanted.etcd) !== undefined) {
        await awaitControllers(context.api, signal);
      }
    },
  };
}

async function servedVersion({ api }: NodeContext, signal: AbortSignal): Promise<string> {
  const { gitVersion } = await api.get<{ gitVersion: string }>('/version', { signal }).catch((cause: unknown) => {
    throw new Unavailable(`cannot ask the API for its version: ${messageOf(cause)}`, { cause });
  });
  return gitVersion.replace(/^v/, '');
}

async function verify(component: ComponentName, version: string): Promise<void> {
  const { inspectComponent } = await import('../components/inventory.ts');
  const found = await findComponent(component, version);
  const damaged = found ? (await inspectComponent(found.folder, true)).damaged : ['everything'];
  if (damaged.length > 0) {
    throw new Failure(`${component} ${version} is damaged in the store: ${damaged.join(', ')}`, {
      fix: 'See "holdfast components list --verify".',
    });
  }
}

async function haveSwitched(
  context: NodeContext,
  versions: Versions,
  direction: 'forward' | 'back',
  firstSeen: Map<number, number>,
): Promise<boolean> {
  const installed = context.installed.value;
  if (COMPONENT_NAMES.some((name) => installed.versions[name] !== versions[name])) {
    return false;
  }
  const programs = context.programs.value.filter(({ name }) => installed.has(name));
  const units = await showUnits(programs.map(({ name }) => unitOf(name)));
  const states = context.states.value;
  // A daemon that has just started has yet to say which programs should run.
  let switched = programs.length > 0;
  for (const [index, { name }] of programs.entries()) {
    const state = states.find((each) => each.name === name);
    // On the way back it is still the failed version that is said to crash.
    if (direction === 'forward' && state?.phase === 'crash-looping') {
      throw new Failure(`${name} does not start: ${state.reason}`);
    }
    const pid = units[index]?.pid;
    const isNew = pid !== undefined && (await commandLineOf(pid)).includes(installed.binary(name));
    if (isNew && !firstSeen.has(pid)) {
      firstSeen.set(pid, monotonic());
    }
    const isReady = state?.phase === 'ready' && state.pid === pid;
    const isRunning = isNew && (isReady || monotonic() - (firstSeen.get(pid) ?? 0) > STAYS_UP);
    // An etcd that stays broken keeps what needs it from starting; the roll-out's health check says so.
    const staysDown = direction === 'back' && (state?.phase === 'waiting' || (name === 'etcd' && pid === undefined));
    switched &&= isRunning || staysDown;
  }
  return switched;
}
