import { messageOf } from '../../base/errors.ts';
import { MiB } from '../../base/input.ts';
import { log } from '../../base/log.ts';
import { readBootId } from '../../base/proc.ts';
import { compareText } from '../../base/text.ts';
import { monotonic, SECOND, sleep } from '../../base/time.ts';
import { auditLogOf } from '../../model/places.ts';
import type { ProgramState } from '../../model/program-state.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Frozen } from '../../runtime/routes/route.ts';
import { readLedger } from '../backups/ledger.ts';
import { listCertificates } from '../certificates/inventory.ts';
import { diagnoseNode } from '../doctor/live/isolated.ts';
import { reportOnEtcd } from '../etcd/report.ts';
import { quotaOf } from '../etcd/space.ts';
import { health } from '../health/feature.ts';
import { Timeline } from '../health/timeline.ts';
import type { NodeOverview } from './routes.ts';

const EVENTS_SHOWN = 40;

/** The doctor costs a process and some seconds, so it runs only while a program is unwell, and is not waited for. */
function examiner(): (programs: readonly ProgramState[]) => NodeOverview['findings'] {
  let findings: NodeOverview['findings'] = [];
  let dueAt = 0;
  const examine = async (): Promise<void> => {
    const diagnosis = await diagnoseNode();
    findings = diagnosis.findings.map(({ severity, title, fix, evidence }) => ({
      severity,
      title,
      fix,
      line: evidence[0]?.text,
    }));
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

/** Shares slow work among callers, and gives its last result to those whom it would keep waiting. */
function lately<T>(life: number, work: () => Promise<T>): () => Promise<T | undefined> {
  let result: T | undefined;
  let dueAt = 0;
  let running: Promise<void> | undefined;
  const renew = async (): Promise<void> => {
    result = await work().catch((error: unknown) => void log.warn(`status page: ${messageOf(error)}`));
    dueAt = monotonic() + life;
    running = undefined;
  };
  return async () => {
    if (monotonic() >= dueAt) {
      running ??= renew();
      await Promise.race([running, sleep(SECOND / 2)]);
    }
    return result;
  };
}

async function nextToExpire(): Promise<NodeOverview['certificate']> {
  const dated = (await listCertificates()).flatMap(({ expires, ...entry }) => (expires ? [{ ...entry, expires }] : []));
  return dated.sort((one, other) => compareText(one.expires, other.expires))[0];
}

async function lastBackup({ cluster }: NodeContext): Promise<NodeOverview['backup']> {
  const { made, writtenAt, leftAt } = await readLedger(cluster.value);
  const times = [...made.map(({ takenAt }) => takenAt), writtenAt, leftAt].filter((time) => time !== undefined);
  return { takenAt: times.sort().at(-1), leftAt };
}

/** Gives the function that answers for this node on the status page. */
export function describer(context: NodeContext): () => Promise<Frozen<NodeOverview>> {
  const findingsFor = examiner();
  // Whole audit logs would double the daemon's memory, for a page that shows only the last events.
  const timeline = new Timeline({ limit: MiB / 2 });
  let events: NodeOverview['events'] = [];
  const readEvents = lately(0, async () => {
    const fresh = (await timeline.follow(auditLogOf(context.config.value)).read()).slice(-EVENTS_SHOWN);
    const brief = fresh.map(({ time, component, action, message, requestedBy }) => ({
      time,
      component,
      action,
      message,
      requestedBy,
    }));
    events = [...events, ...brief].slice(-EVENTS_SHOWN);
  });
  const readCertificate = lately(30 * SECOND, nextToExpire);
  const readBackup = lately(SECOND, () => lastBackup(context));
  const readEtcd = lately(SECOND, reportOnEtcd);
  return async () => {
    const isServer = context.node.value.role === 'server';
    const [bootId, certificate, backup, etcd] = await Promise.all([
      readBootId(),
      readCertificate(),
      isServer ? readBackup() : undefined,
      isServer ? readEtcd() : undefined,
      readEvents(),
    ]);
    const status = { ...context.status(), ...context.use(health).status() };
    const etcdQuota = isServer ? quotaOf(context.config.value) : undefined;
    return { status, findings: findingsFor(status.programs), events, bootId, certificate, backup, etcd, etcdQuota };
  };
}
