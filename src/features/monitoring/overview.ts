import { messageOf } from '../../base/errors.ts';
import { MiB } from '../../base/input.ts';
import { log } from '../../base/log.ts';
import { serializer } from '../../base/tasks.ts';
import { monotonic, SECOND } from '../../base/time.ts';
import { auditLogOf } from '../../model/places.ts';
import type { ProgramState } from '../../model/program-state.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { type Handler, handle } from '../../runtime/routes/route.ts';
import { diagnoseNode } from '../doctor/live/isolated.ts';
import { health } from '../health/feature.ts';
import { Timeline } from '../health/timeline.ts';
import { type NodeOverview, overview } from './routes.ts';

const EVENTS_SHOWN = 40;

/** The doctor costs a process and some seconds, so it runs only while a program is unwell, and is not waited for. */
function examiner(): (programs: readonly ProgramState[]) => NodeOverview['findings'] {
  let findings: NodeOverview['findings'] = [];
  let dueAt = 0;
  const examine = async (): Promise<void> => {
    const diagnosis = await diagnoseNode();
    findings = diagnosis.findings.map(({ severity, title, fix }) => ({ severity, title, fix }));
  };
  return (programs) => {
    if (programs.every(({ phase }) => phase === 'ready' || phase === 'starting')) {
      findings = [];
    } else if (monotonic() >= dueAt) {
      dueAt = monotonic() + 30 * SECOND;
      examine().catch((error: unknown) => log.warn(`status page: ${messageOf(error)}`));
    }
    return findings;
  };
}

/** Answers for this node on the status page. */
export function overviewHandler(context: NodeContext): Handler {
  const inOrder = serializer();
  const findingsFor = examiner();
  // Whole audit logs would double the daemon's memory, for a page that shows only the last events.
  const timeline = new Timeline({ limit: MiB / 2 });
  let events: NodeOverview['events'] = [];
  return handle(overview, () =>
    inOrder(async () => {
      const fresh = (await timeline.follow(auditLogOf(context.config.value)).read()).slice(-EVENTS_SHOWN);
      const brief = fresh.map(({ time, component, action, message, requestedBy }) => ({
        time,
        component,
        action,
        message,
        requestedBy,
      }));
      events = [...events, ...brief].slice(-EVENTS_SHOWN);
      const status = { ...context.status(), ...context.use(health).status() };
      return { status, findings: findingsFor(status.programs), events };
    }),
  );
}
