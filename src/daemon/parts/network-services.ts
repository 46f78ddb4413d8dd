import { unitOf } from '../../components/program.ts';
import { readMaintenance } from '../../health/maintenance.ts';
import { restartOnPurpose } from '../../health/restart.ts';
import { succeeds } from '../../host/errors.ts';
import { recordEvent } from '../../host/events.ts';
import { waitFor } from '../../host/retry.ts';
import { loop, type Task } from '../../host/tasks.ts';
import { MINUTE, monotonic, SECOND } from '../../host/time.ts';
import { hasWrittenRules, readServiceRules } from '../../network/services/rules.ts';
import type { NodeContext } from '../context.ts';

const PROBLEM = 'service-rules-missing';
/** After a restart that did not bring the rules back. */
const RETRY_PAUSE = 5 * MINUTE;

/** Has kube-proxy write its rules again when something else on the host has removed them. */
export function keepServiceRules({ states, problems }: NodeContext): Task {
  let last: { readonly pid: number | undefined; readonly connections: number } | undefined;
  let notBefore = 0;
  return loop({ name: "kube-proxy's rules", interval: 30 * SECOND }, async (signal) => {
    const proxy = states.value.find(({ name }) => name === 'kube-proxy');
    if (proxy?.phase !== 'ready') {
      return;
    }
    // Asked first, or rules that are written between the two questions would look removed.
    const written = last?.pid === proxy.pid || (await hasWrittenRules(signal));
    const { missing, connections } = await readServiceRules(signal);
    const before = last?.pid === proxy.pid ? last : undefined;
    last = written ? { pid: proxy.pid, connections } : undefined;
    if (missing.length === 0) {
      notBefore = 0;
      problems.set(PROBLEM, undefined);
      if (before && connections < before.connections) {
        const message = "something on this host removed or zeroed kube-proxy's packet rules; they are whole again";
        await recordEvent({ component: 'kube-proxy', action: 'repaired', message });
      }
      return;
    }
    if (!written) {
      return;
    }
    problems.set(PROBLEM, {
      severity: 'fault',
      message: `Services do not work on this node, since kube-proxy's packet rules are gone (${missing[0]})`,
      fix: 'Outside maintenance, holdfast restarts kube-proxy, which needs the API to write them. See "holdfast logs kube-proxy", and keep firewall tools from flushing all rules.',
    });
    if (monotonic() < notBefore || (await readMaintenance())) {
      return;
    }
    notBefore = monotonic() + RETRY_PAUSE;
    const because = `something else on this host had removed its packet rules (${missing.join('; ')})`;
    await restartOnPurpose([unitOf('kube-proxy')], { because, requestedBy: 'holdfast', signal });
    const patience = {
      what: "kube-proxy's rules",
      timeout: 15 * SECOND,
      interval: SECOND,
      signal,
      tolerate: () => true,
    };
    if (await succeeds(waitFor(patience, async () => (await readServiceRules(signal)).missing.length === 0))) {
      notBefore = 0;
      problems.set(PROBLEM, undefined);
    }
  });
}
