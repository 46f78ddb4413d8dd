import { loop, type Task, Watched } from '../../../base/tasks.ts';
import { BEAT, MINUTE, monotonic, untilBeat } from '../../../base/time.ts';
import { unitOf } from '../../../model/program.ts';
import type { ProgramState } from '../../../model/program-state.ts';
import type { NodeContext } from '../../../runtime/context.ts';
import { recordEvent } from '../../../runtime/events.ts';
import { readMaintenance } from '../../health/maintenance.ts';
import { restartOnPurpose } from '../../health/restart.ts';
import { RULES_TICK } from '../../pod-network/saved-rules.ts';
import { settingsOn } from '../node-settings.ts';
import { hasWrittenRules, readProxyMode, readServiceRules } from './rules.ts';

const PROBLEM = 'service-rules-missing';
const UNREPLACED = 'service-proxy-not-replaced';
/** After this many restarts that did not bring the rules back, each further one waits. */
const PROMPT_RESTARTS = 3;
const RETRY_PAUSE = 5 * MINUTE;
/** While kube-proxy is starting. No process is spawned until it has written its rules. */
const SOON = BEAT;

/** Has kube-proxy write its rules again when something else on the host has removed them, and removes them when it is off. */
export function keepServiceRules(context: NodeContext): Task {
  const { states, problems, config, cluster, installed } = context;
  let last:
    | { readonly pid: number | undefined; readonly mode: string; readonly handle: string | undefined }
    | undefined;
  let restarts = { count: 0, at: 0 };
  const findProxy = (): ProgramState | undefined => states.value.find(({ name }) => name === 'kube-proxy');
  // A new kube-proxy is looked at as soon as it has written, or a flush that it mends before the next tick leaves no trace.
  const pid = new Watched(findProxy()?.pid);
  states.subscribe(() => pid.set(findProxy()?.pid));
  return loop({ name: "kube-proxy's rules", interval: RULES_TICK, on: [pid, config, cluster] }, async (signal) => {
    if (!settingsOn(context).kubeProxy) {
      problems.set(PROBLEM, undefined);
      const { removeServiceRules, tryReplacement } = await import('./without-proxy.ts');
      const isGone = await removeServiceRules(installed.value.binary('kube-proxy'), signal);
      problems.set(UNREPLACED, await tryReplacement(cluster.value));
      return isGone ? untilBeat(RULES_TICK) : SOON;
    }
    problems.set(UNREPLACED, undefined);
    const proxy = findProxy();
    const before = last?.pid === proxy?.pid ? last : undefined;
    if (proxy?.phase === 'waiting') {
      problems.set(PROBLEM, undefined);
    }
    if (proxy?.phase !== 'ready' || !(before || (await hasWrittenRules(signal)))) {
      return SOON;
    }
    const mode = before?.mode ?? (await readProxyMode(signal));
    const { missing, handle } = await readServiceRules(mode, before !== undefined);
    last = { pid: proxy.pid, mode, handle: handle ?? before?.handle };
    if (missing.length === 0) {
      restarts = { count: 0, at: 0 };
      problems.set(PROBLEM, undefined);
      if (before?.handle && handle && before.handle !== handle) {
        const message = 'something else on this host had removed its packet rules, and kube-proxy has made them again';
        await recordEvent({ component: 'kube-proxy', action: 'repaired', message });
      }
      return untilBeat(RULES_TICK);
    }
    problems.set(PROBLEM, {
      severity: 'fault',
      message: `Services do not work on this node, since kube-proxy's packet rules are gone (${missing[0]})`,
      fix: 'Outside maintenance, holdfast restarts kube-proxy, which needs the API to write them. See "holdfast logs kube-proxy", and keep firewall tools from flushing all rules.',
    });
    const tooSoon = restarts.count >= PROMPT_RESTARTS && monotonic() - restarts.at < RETRY_PAUSE;
    if (tooSoon || (await readMaintenance())) {
      return untilBeat(RULES_TICK);
    }
    restarts = { count: restarts.count + 1, at: monotonic() };
    last = undefined;
    const because = `something else on this host had removed its packet rules (${missing.join('; ')})`;
    await restartOnPurpose([unitOf('kube-proxy')], { because, requestedBy: 'holdfast', signal });
    return SOON;
  });
}
