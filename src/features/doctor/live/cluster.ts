import { messageOf } from '../../../base/errors.ts';
import { knock } from '../../../base/sockets.ts';
import { SECOND, Timeout } from '../../../base/time.ts';
import type { Diagnosis, Finding } from '../../../model/finding.ts';
import { ports } from '../../../model/ports.ts';
import { isFault } from '../../../model/problems.ts';
import { judgeClock, type Observation, seen } from '../../../runtime/checks/doctor.ts';
import { type Member, membersFile } from '../../../runtime/members.ts';
import { Malformed, Refusal, Unavailable } from '../../../runtime/routes/call.ts';
import { callMember } from '../../../runtime/routes/call-peer.ts';
import { hello } from '../../../runtime/routes/common.ts';
import { readState } from '../../../runtime/state.ts';
import { findCause } from '../../explain/causes/catalogue.ts';
import { applyObservations } from '../../explain/live.ts';
import { type Candidate, rank } from '../../explain/reason/rank.ts';
import { diagnose } from '../routes.ts';
import { diagnoseNode, TIME_LIMIT } from './isolated.ts';

export type NodeResult = { readonly name: string } & (
  | { readonly diagnosis: Diagnosis; readonly clockAhead: number }
  /** `isUp`: its daemon takes connections, and it was the examination that gave no result in time. */
  | { readonly error: string; readonly isUp?: boolean }
);

export interface ClusterDiagnosis extends Pick<Diagnosis, 'verdict' | 'findings' | 'skipped'> {
  readonly nodes: readonly {
    readonly name: string;
    readonly verdict: Diagnosis['verdict'] | 'unreachable' | 'timed out';
  }[];
}

const SEVERITIES = ['noise', 'warning', 'fault'];

/** One finding for each id, at its worst, with the nodes that have it so. */
function mergeFindings(findings: readonly Finding[]): Candidate[] {
  return [...new Set(findings.map(({ id }) => id))].flatMap((id) => {
    const same = findings.filter((finding) => finding.id === id);
    const worst = Math.max(...same.map(({ severity }) => SEVERITIES.indexOf(severity)));
    const group = same.filter(({ severity }) => SEVERITIES.indexOf(severity) === worst);
    const [first] = group;
    if (!first) {
      return [];
    }
    // A node on a later release may know causes that this one does not.
    const cause = findCause(id) ?? first;
    const evidence = group
      .flatMap((finding) => finding.evidence.slice(0, group.length > 1 ? 1 : undefined))
      .slice(0, 8);
    const count = group.reduce((sum, finding) => sum + finding.count, 0);
    const finding = { ...first, evidence, count, hosts: group.flatMap(({ hosts }) => hosts) };
    return [{ cause, finding, certain: true, weight: first.causedBy ? 0 : 3 }];
  });
}

export function mergeResults(results: readonly NodeResult[]): ClusterDiagnosis {
  const answered = results.filter((result) => 'diagnosis' in result);
  const findings = answered.flatMap(({ name, diagnosis }) =>
    diagnosis.findings.map((finding) => ({
      ...finding,
      hosts: [name],
      evidence: finding.evidence.map((evidence) => ({ ...evidence, file: `${name}:${evidence.file}` })),
    })),
  );
  const unanswered = results.filter((result) => 'error' in result);
  const observations: Observation[] = [
    ...unanswered.filter(({ isUp }) => !isUp).map(({ name, error }) => seen('node-unreachable', name, error)),
    ...answered.flatMap(({ name, clockAhead }) => judgeClock(name, clockAhead, 0)),
  ];
  const slow = unanswered.filter(({ isUp }) => isUp).map(({ name, error }) => ({ what: name, reason: error }));
  const ranked = rank(applyObservations(mergeFindings(findings), observations, 'holdfast'));
  const allWell =
    results.length > 0 && results.every((result) => 'diagnosis' in result && result.diagnosis.verdict === 'no-fault');
  return {
    verdict: ranked.some(isFault) ? 'fault' : allWell ? 'no-fault' : 'unknown',
    findings: ranked,
    nodes: results.map((result) => ({
      name: result.name,
      verdict: 'error' in result ? (result.isUp ? 'timed out' : 'unreachable') : result.diagnosis.verdict,
    })),
    skipped: [
      ...slow,
      ...answered.flatMap(({ name, diagnosis }) =>
        diagnosis.skipped.map(({ what, reason }) => ({ what: `${what} on ${name}`, reason })),
      ),
    ],
  };
}

/** Asks every member's daemon at once. It needs neither the API nor this node's own daemon. */
export async function diagnoseCluster(): Promise<ClusterDiagnosis> {
  const { node, cluster } = await readState('server');
  const ask = async (member: Member): Promise<NodeResult> => {
    const { name } = member;
    const answer = name === node.name ? 'open' : knock(member.address, ports.daemon, 5 * SECOND);
    try {
      if (name === node.name) {
        return { name, diagnosis: await diagnoseNode(), clockAhead: 0 };
      }
      // Only a daemon that shows life is waited for at length. Any answer will do, such as a worker's refusal.
      await callMember(cluster, member, hello, {}, { timeout: 7 * SECOND }).catch((error: unknown) => {
        if (!(error instanceof Refusal || error instanceof Unavailable)) {
          throw error;
        }
      });
      const reply = await callMember(cluster, member, diagnose, {}, { timeout: TIME_LIMIT + 2 * SECOND });
      return { name, diagnosis: reply.diagnosis, clockAhead: reply.time - Date.now() };
    } catch (error) {
      const slow = error instanceof Timeout || (error instanceof Unavailable && !(error instanceof Malformed));
      return { name, error: messageOf(error), isUp: slow && (await answer) === 'open' };
    }
  };
  return mergeResults(await Promise.all(((await membersFile.read())?.members ?? []).map(ask)));
}
