// A file leaves a host because somebody took it out of a config, and never because an object has gone missing.
// Each record names the objects under which its node got its files. While those stand, whatever has left the configs
// was taken out on purpose. Once one of them is new, the node keeps its files until the configs hold them again.
import { messageOf } from '../../../base/errors.ts';
import { someOf } from '../../../base/text.ts';
import { subjectsOf } from '../config/entries.ts';
import { checkAgainstHost } from '../config/host-facts.ts';
import type { Rendered } from '../config/render.ts';
import type { NodeRecord } from '../resources/node-record.ts';
import type { Obstacle } from './machines.ts';

/** The basis of a record that has just been made, whose node may have had another. */
export const NO_BASIS = '';

/** Why a node whose basis has changed must not go from what it has to the target, if it must not. */
export function whyHeld({ status }: NodeRecord, present: Rendered | undefined, target: Rendered): Obstacle | undefined {
  const has = present ? subjectsOf(present.host) : status?.manages;
  const wanted = new Set(subjectsOf(target.host));
  const lost = has ? has.filter((subject) => !wanted.has(subject)) : [`what ${status?.config} gave it`];
  if (lost.length === 0) {
    return undefined;
  }
  const reason = `it keeps ${someOf(lost)}, which no MachineConfig or ClusterConfig holds since holdfast's objects were deleted from the API`;
  return { state: 'Held', reason };
}

/** Why a node could not take the target, as far as its last report tells. */
export function whyMisfit({ metadata, status }: NodeRecord, target: Rendered): Obstacle | undefined {
  try {
    if (status?.host) {
      checkAgainstHost(target.host, metadata.name, status.host);
    }
    return undefined;
  } catch (error) {
    return { state: 'Refused', reason: messageOf(error) };
  }
}
