// Only a node knows its own files and has its own programs, so it is asked what new settings would do to it.
import { mapAtMost } from '../../../base/concurrency.ts';
import { BadInput, messageOf } from '../../../base/errors.ts';
import { rangeContains } from '../../../base/ranges.ts';
import { changedSettings } from '../../../runtime/config/settings.ts';
import { MemberBook } from '../../../runtime/members.ts';
import { callMember } from '../../../runtime/routes/call-peer.ts';
import { readState } from '../../../runtime/state.ts';
import { canBeTried, type Rendered } from '../config/render.ts';
import type { Manifest } from '../manifests/read.ts';
import { BadField } from '../resources/fields.ts';
import { foreseeSettings } from '../routes.ts';
import type { NodePreview } from './preview.ts';

const AT_ONCE = 16;

/** A node passes over a range that it has outgrown, and would say nothing. */
export async function refuseShrinking(manifests: readonly Manifest[]): Promise<void> {
  for (const manifest of manifests) {
    const wanted = manifest.kind === 'ClusterConfig' && manifest.spec.podRange;
    const present = wanted && (await readState()).cluster.podRange;
    if (typeof present === 'string' && !rangeContains(String(wanted), present)) {
      throw manifest.locate(new BadField(['spec', 'podRange'], `can only grow, to a range that contains ${present}`));
    }
  }
}

/** Puts the place in the user's file before each line of a node's refusal that names a setting. */
export function locateRefusal(node: string, reason: string, manifests: readonly Manifest[]): BadInput {
  const given = manifests
    .filter(({ kind }) => kind === 'ClusterConfig')
    .flatMap((manifest) => changedSettings({}, manifest.spec).map((setting) => ({ manifest, setting })));
  const lines = reason.split('\n').map((line) => {
    const named = given.filter(({ setting }) => line.split(/[\s=,]+/).includes(setting.join('.')));
    const found = named.find(({ manifest }) => line.includes(`(ClusterConfig ${manifest.metadata.name})`)) ?? named[0];
    const place = found && `${found.manifest.placeOf(['spec', ...found.setting])}: `;
    return `${place ?? ''}${node} refuses: ${line}`;
  });
  return new BadInput(lines.join('\n'), { fix: 'Mend that setting, or take it out. Nothing was changed.' });
}

/** Replaces the estimate of what restarts with each node's own word, and refuses what one of them would. */
export async function askNodes(
  nodes: readonly NodePreview[],
  step: { readonly from: Rendered; readonly to: Rendered },
  manifests: readonly Manifest[],
): Promise<NodePreview[]> {
  const [{ cluster }, members] = await Promise.all([readState(), MemberBook.open()]);
  const request = { layers: step.to.host.settings ?? [], tries: canBeTried(step.from, step.to) };
  return mapAtMost(AT_ONCE, nodes, async (node) => {
    const { name, disruption, ready } = node;
    const member = members.find(name);
    if (!disruption.settings || !ready || !member) {
      return node;
    }
    const answer = await callMember(cluster, member, foreseeSettings, request).catch(messageOf);
    if (typeof answer === 'string') {
      return { ...node, doubt: `this is an estimate, since it could not be asked: ${answer}` };
    }
    const { restart, overridden, refusal } = answer;
    if (refusal && !refusal.isOwn) {
      throw locateRefusal(name, refusal.reason, manifests);
    }
    return refusal
      ? { ...node, doubt: `it will be passed over, since ${refusal.reason}` }
      : { ...node, overridden, disruption: { ...disruption, settings: { ...disruption.settings, restart } } };
  });
}
