import { counter, type Family, gauge, type Sample } from '../../../base/prometheus.ts';
import type { ObservedStatus } from '../../../runtime/observed.ts';
import type { BalancerState } from '../../balancer/pool.ts';
import type { Pool, PoolStatus } from '../../rollouts/resources/pool.ts';

export interface CertificateDates {
  readonly name: string;
  readonly kind: 'authority' | 'leaf';
  readonly validFrom: number;
  readonly expiresAt: number;
}

/** What one scrape found. A source that gave no answer is undefined. */
export interface Readings {
  readonly status: ObservedStatus;
  readonly balancer: BalancerState | undefined;
  /** A damaged file is undefined too. */
  readonly certificates: readonly (CertificateDates | undefined)[] | undefined;
  /** Only the leading server reports roll-outs, so that each is counted once. Elsewhere there are none. */
  readonly pools: readonly Pool[] | undefined;
  /** In bytes, with the errors of etcd's status. A worker has none. */
  readonly etcd:
    | { readonly size: number; readonly inUse: number; readonly quota: number; readonly errors: readonly string[] }
    | undefined;
  /** In milliseconds; undefined on a node that takes no backups. */
  readonly backupInterval: number | undefined;
  readonly process: { readonly residentBytes: number; readonly cpuSeconds: number; readonly startedAt: number };
}

const seconds = (milliseconds: number): number => Math.round(milliseconds / 1000);

function nodeFamilies({ status, process, balancer, certificates, pools, etcd }: Readings): Family[] {
  const { name, role, version, versions } = status;
  const sources = Object.entries({
    balancer,
    certificates: certificates?.includes(undefined) ? undefined : certificates,
    pools,
    ...(role === 'server' ? { etcd } : {}),
  });
  return [
    gauge('node_info', 'The node and its versions.', [
      [{ node: name, role, version, kubernetes: versions.kubernetes ?? '' }, 1],
    ]),
    gauge('leading', 'Whether this server holds the Lease for cluster-wide acts.', status.leading),
    gauge('maintenance', 'Whether the node is in maintenance.', status.maintenance !== undefined),
    gauge('config_valid', 'Whether the config file could be taken as it is.', status.configProblem === undefined),
    gauge(
      'problem',
      'A standing problem, which "holdfast status" explains.',
      (status.problems ?? []).map(({ id, severity }) => [{ id, severity }, 1]),
    ),
    gauge(
      'source_up',
      'Whether a source of these metrics answered.',
      sources.map(([source, value]) => [{ source }, Number(value !== undefined)]),
    ),
    gauge('process_resident_memory_bytes', "The daemon's resident memory.", process.residentBytes),
    counter('process_cpu_seconds', "The daemon's CPU time.", process.cpuSeconds),
    gauge('process_start_time_seconds', 'When the daemon started.', seconds(process.startedAt)),
  ];
}

function programFamilies({ status: { programs = [], lostContainers } }: Readings): Family[] {
  return [
    gauge(
      'program_ready',
      'Whether the program answers as ready.',
      programs.map(({ name, phase }) => [{ program: name }, Number(phase === 'ready')]),
    ),
    gauge(
      'program_phase',
      "The program's present phase.",
      programs.map(({ name, phase }) => [{ program: name, phase }, 1]),
    ),
    counter(
      'program_restarts',
      'Exits since boot, whoever caused them.',
      programs.map(({ name, restarts }) => [{ program: name }, restarts]),
    ),
    gauge('lost_containers', 'Containers that the runtime calls running, and that are dead.', lostContainers?.length),
  ];
}

function etcdFamilies({ etcd }: Readings): Family[] {
  const raised = (alarm: string): Sample => [{ alarm }, Number(etcd?.errors.some((error) => error.includes(alarm)))];
  return [
    gauge('etcd_size_bytes', "The size of etcd's database, which counts against the quota.", etcd?.size),
    gauge('etcd_in_use_bytes', 'What would be left of it after defragmenting.', etcd?.inUse),
    gauge('etcd_quota_bytes', 'The size at which etcd stops taking writes.', etcd?.quota),
    gauge('etcd_alarm', 'Whether etcd has this alarm.', etcd ? ['NOSPACE', 'CORRUPT'].map(raised) : []),
  ];
}

function gossipFamilies({ status: { gossip } }: Readings): Family[] {
  const by = (label: string, counts: Readonly<Record<string, number>> = {}): Sample[] =>
    Object.entries(counts).map(([key, count]) => [{ [label]: key.replace(/[A-Z]/g, '_$&').toLowerCase() }, count]);
  const { members, counters, traffic } = gossip ?? {};
  return [
    gauge('gossip_running', 'Whether this node takes part in gossip.', gossip?.running),
    gauge('gossip_members', 'Members as this node sees them.', by('state', members)),
    counter('gossip_events', 'What the gossip protocol has met since it started.', by('event', counters)),
    counter('gossip_sent_bytes', 'Gossip sent.', traffic?.bytesSent),
    counter('gossip_received_bytes', 'Gossip received.', traffic?.bytesReceived),
    counter('gossip_dropped_packets', 'Gossip that was received and thrown away.', by('reason', traffic?.dropped)),
  ];
}

function balancerFamilies({ balancer }: Readings): Family[] {
  const each = (read: (server: BalancerState['servers'][number]) => number): Sample[] =>
    (balancer?.servers ?? []).map((server) => [{ server: server.name }, read(server)]);
  return [
    gauge(
      'balancer_server_ready',
      "Whether an API server is ready, as this node's balancer sees it.",
      each(({ condition }) => Number(condition === 'ready')),
    ),
    gauge(
      'balancer_connections',
      'Open connections to an API server.',
      each(({ connections }) => connections),
    ),
    counter(
      'balancer_evicted_connections',
      'Connections closed because their server failed.',
      each(({ evicted }) => evicted),
    ),
  ];
}

function rolloutFamilies({ pools = [] }: Readings): Family[] {
  const each = (read: (status: Partial<PoolStatus>, pool: Pool) => number | boolean | undefined): Sample[] =>
    pools.map((pool) => [{ pool: pool.metadata.name }, Number(read(pool.status ?? {}, pool) ?? 0)]);
  return [
    gauge(
      'rollout_nodes',
      'Nodes in the pool.',
      each((status) => status.machineCount),
    ),
    gauge(
      'rollout_updated_nodes',
      "Nodes that run the pool's config.",
      each((status) => status.updatedMachineCount),
    ),
    gauge(
      'rollout_unavailable_nodes',
      'Nodes that are down, cordoned or updating.',
      each((status) => status.unavailableMachineCount),
    ),
    gauge(
      'rollout_degraded_nodes',
      'Nodes that failed an update or have drifted.',
      each((status) => status.degradedMachineCount),
    ),
    gauge(
      'rollout_halted',
      'Whether a failure has stopped the roll-out.',
      each((status) => status.halt !== undefined),
    ),
    gauge(
      'rollout_paused',
      'Whether an operator has paused the pool.',
      each((_, pool) => pool.spec?.paused),
    ),
  ];
}

function upkeepFamilies({ certificates = [], status: { backup }, backupInterval }: Readings): Family[] {
  const dates = (key: 'validFrom' | 'expiresAt'): Sample[] =>
    certificates
      .filter((one) => one !== undefined)
      .map((one) => [{ certificate: one.name, kind: one.kind }, seconds(one[key])]);
  return [
    gauge('certificate_start_timestamp_seconds', 'When the certificate became valid.', dates('validFrom')),
    gauge('certificate_expiry_timestamp_seconds', 'When the certificate expires.', dates('expiresAt')),
    gauge(
      'backup_last_success_timestamp_seconds',
      'When the last scheduled backup was taken.',
      backup?.last ? seconds(Date.parse(backup.last)) : undefined,
    ),
    gauge(
      'backup_interval_seconds',
      'How often this server is to take a backup.',
      backupInterval && seconds(backupInterval),
    ),
    gauge('backup_failing', 'Whether the last scheduled backup failed.', backup && backup.problem !== undefined),
  ];
}

export function familiesOf(readings: Readings): Family[] {
  const groups = [
    nodeFamilies,
    programFamilies,
    etcdFamilies,
    gossipFamilies,
    balancerFamilies,
    rolloutFamilies,
    upkeepFamilies,
  ];
  return groups.flatMap((group) => group(readings));
}
