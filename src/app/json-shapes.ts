// The keys that --json promises, for the commands that need a cluster. The type checker holds each result to them.

import type * as z from 'zod';
import type { BackupStatus } from '../features/backups/schedule.ts';
import type { BackupResult } from '../features/backups/take.ts';
import type { CertificateEntry } from '../features/certificates/inventory.ts';
import type { StoreEntry } from '../features/components/inventory.ts';
import type { Validation } from '../features/doctor/validate/judge.ts';
import type { FleetResult } from '../features/fleet/result.ts';
import type { counted } from '../features/gossip/metrics.ts';
import type { MemberRow } from '../features/gossip/routes.ts';
import type { StatusReport } from '../features/health/ask-status.ts';
import type { TimelineEvent } from '../features/health/timeline.ts';
import type { Imported } from '../features/import/convert.ts';
import type { CheckResult } from '../features/preflight/preflight.ts';
import type { ResetResult } from '../features/reset/reset.ts';
import type { Rebuilt } from '../features/restore/rebuild.ts';
import type { RolloutReport } from '../features/rollouts/rollout/report.ts';
import type { UpgradeResult } from '../features/upgrades/upgrade.ts';
import type { Diagnosis } from '../model/finding.ts';

type Keeps<Result extends Promised, Promised> = [Result, Promised];
type List<Item> = readonly Item[];
type Maybe<Value> = Value | undefined;

interface Finding {
  id: string;
  severity: 'fault' | 'warning' | 'noise';
  title: string;
  evidence: List<{ file: string; text: string }>;
  fix: string;
}

export type Promises = [
  Keeps<
    FleetResult,
    {
      cluster: string;
      kubeconfig?: Maybe<string>;
      hosts: List<{ ssh: string; action: string; result: string }>;
      unlisted: List<{ name: string }>;
    }
  >,
  Keeps<MemberRow, { name: string; address: string; role: string; state: 'alive' | 'suspect' | 'dead' | 'left' }>,
  Keeps<Diagnosis, { verdict: 'fault' | 'unknown' | 'no-fault'; findings: List<Finding> }>,
  Keeps<
    StatusReport,
    {
      daemon: { running: boolean };
      programs: List<{ name: string; phase: string; reason: string; pid?: Maybe<number> }>;
    }
  >,
  Keeps<BackupStatus, { problem?: Maybe<string> }>,
  Keeps<z.output<typeof counted>, { traffic?: Maybe<{ dropped: Readonly<Record<string, number>> }> }>,
  Keeps<TimelineEvent, { time: string; component: string; action: string; message: string }>,
  Keeps<
    Validation,
    {
      healthy: boolean;
      checks: List<{
        id: string;
        result: 'ok' | 'failed' | 'unknown';
        summary: string;
        problems: List<{ message: string }>;
      }>;
    }
  >,
  Keeps<
    RolloutReport,
    {
      pools: List<{
        name: string;
        state: string;
        updated: number;
        total: number;
        nodes: List<{ name: string; state: string; waitingFor: string }>;
      }>;
    }
  >,
  Keeps<CertificateEntry, { name: string; kind: string; expires: Maybe<string>; state: 'ok' | 'warning' | 'fault' }>,
  Keeps<CheckResult, { name: string; status: string; problems: List<{ message: string; fix: string }> }>,
  Keeps<ResetResult, { done: boolean; plan: List<{ name: string; items: List<string> }>; kept: List<string> }>,
  Keeps<StoreEntry, { component: string; version: string; bytes: number; damaged: List<string> }>,
  Keeps<BackupResult, { file: string; bytes: number; encrypted: boolean; takenAt: string }>,
  Keeps<Rebuilt, { epoch: number; formerServers: List<string>; workers: List<string> }>,
  Keeps<
    UpgradeResult,
    { outcome: string; changes: List<{ node: string; component: string; from: string; to: string }> }
  >,
  Keeps<
    Imported,
    { config: object; machineConfigs: List<object>; notCarried: List<{ field: string; detail: string }> }
  >,
];
