import * as z from 'zod';
import type { Kubernetes } from '../../base/clients/kubernetes.ts';
import type { Node } from '../../base/clients/kubernetes-types.ts';
import { mapAtMost } from '../../base/concurrency.ts';
import { Failure, messageOf } from '../../base/errors.ts';
import type { Progress } from '../../base/progress.ts';
import type { Member } from '../../runtime/members.ts';
import { NODES } from '../../runtime/nodes.ts';
import { Malformed } from '../../runtime/routes/call.ts';
import { callMember } from '../../runtime/routes/call-peer.ts';
import type { ClusterRecord } from '../../runtime/state.ts';
import { PINNED_NODE } from '../../runtime/store/installed.ts';
import type { NodeVersions, RunningVersions } from './plan.ts';
import { prepareVersions, runningVersions } from './routes.ts';

const AT_ONCE = 8;

export interface Surveyed extends NodeVersions {
  readonly member: Member;
  readonly answered: boolean;
}

const version = z.string().regex(/^\d+\.\d+/);
const answerSchema = z.object({ kubernetes: version, holdfast: version }).catchall(z.string());

/** A node whose versions are unknown cannot be checked for skew, and must not be left out in silence. */
function unknownVersions(node: string, why: string): Failure {
  const fix = `Run "holdfast status" on ${node}. Nothing was changed.`;
  return new Failure(`${node} does not say which versions it runs; ${why}`, { fix });
}

export function readVersions(node: string, answer: unknown): RunningVersions {
  const { data } = answerSchema.safeParse(answer);
  if (!data) {
    throw unknownVersions(node, `it answers ${JSON.stringify(answer)?.slice(0, 200)}`);
  }
  return data;
}

/** Asks each node what it runs. A worker that is down counts with the version that its kubelet last reported. */
export function surveyVersions(
  api: Kubernetes,
  cluster: ClusterRecord,
  members: readonly Member[],
  progress: Progress,
): Promise<Surveyed[]> {
  return mapAtMost(AT_ONCE, members, async (member) => {
    const { name, role } = member;
    let answer: unknown;
    try {
      answer = await callMember(cluster, member, runningVersions, {});
    } catch (cause) {
      // It is up, so it must not pass for a worker that is down.
      if (cause instanceof Malformed) {
        throw unknownVersions(name, cause.message);
      }
      if (role === 'server') {
        throw new Failure(`the server ${name} does not answer: ${messageOf(cause)}`, {
          cause,
          fix: `Bring it back, or run "holdfast node remove ${name}". Nothing was changed.`,
        });
      }
      progress.warn(`${name} does not answer, and will be upgraded when it is back: ${messageOf(cause)}`);
      const kubelet = (await api.find<Node>(`${NODES}/${name}`))?.status?.nodeInfo?.kubeletVersion;
      const versions: RunningVersions = kubelet ? { kubernetes: kubelet.replace(/^v|\+.*/g, '') } : {};
      return { name, role, versions, member, answered: false };
    }
    return { name, role, versions: readVersions(name, answer), member, answered: true };
  });
}

/** A node that cannot get or run the pinned Node does not stop an upgrade, and must not pass for one that has it. */
export async function warnOfUnpinned(
  cluster: ClusterRecord,
  members: readonly Member[],
  progress: Progress,
): Promise<void> {
  const pinned: readonly string[] = Object.values(PINNED_NODE);
  await mapAtMost(AT_ONCE, members, async (member) => {
    const node = (await callMember(cluster, member, runningVersions, {}).catch(() => undefined))?.node;
    if (node !== undefined && !pinned.includes(node)) {
      const runs = `${member.name} runs holdfast on Node ${node}, not ${PINNED_NODE.official}`;
      progress.warn(`${runs}; "holdfast status" there says why`);
    }
  });
}

/** Has every node fetch and verify the versions, so that no roll-out stops half way for want of a file. */
export async function prepareNodes(
  cluster: ClusterRecord,
  members: readonly Member[],
  versions: RunningVersions,
): Promise<void> {
  const outcomes = await mapAtMost(AT_ONCE, members, (member) =>
    callMember(cluster, member, prepareVersions, { versions }).then(
      () => [],
      (error: unknown) => [`  ${member.name}: ${messageOf(error)}`],
    ),
  );
  const failures = outcomes.flat();
  if (failures.length > 0) {
    throw new Failure(`not every node has the new programs:\n${failures.slice(0, 20).join('\n')}`, {
      fix: 'No node was changed. On hosts with no internet, run "holdfast components fetch --from BUNDLE" first.',
    });
  }
}
