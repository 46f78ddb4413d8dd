import type { Kubernetes } from '../../../base/clients/kubernetes.ts';
import { messageOf } from '../../../base/errors.ts';
import { CONSENTS, collections } from '../../../model/resources.ts';
import type { MemberBook } from '../../../runtime/members.ts';
import { type Pool, type PoolSpec, parsePoolSpec } from '../resources/pool.ts';
import type { Actions } from './actions.ts';
import { NO_BASIS, whyHeld, whyMisfit } from './evidence.ts';
import { isBusy, type Machine, placeOf } from './machines.ts';
import type { Mirrors } from './mirrors.ts';
import type { Rendering } from './pool-status.ts';
import type { Renderings } from './renderings.ts';

export interface CheckedPool {
  readonly name: string;
  readonly spec: PoolSpec;
  readonly object: Pool;
  readonly error?: string;
}

/** A pool with a faulty spec keeps the nodes that it has, takes no others, and does nothing. */
export function checkPool(object: Pool): CheckedPool {
  const { name } = object.metadata;
  try {
    return { name, object, spec: parsePoolSpec(name, object.spec) };
  } catch (error) {
    return { name, object, spec: { resumedAt: object.spec?.resumedAt }, error: messageOf(error) };
  }
}

interface Parts {
  readonly api: Kubernetes;
  readonly members: MemberBook;
  readonly mirrors: Mirrors;
  readonly actions: Actions;
  readonly renderings: Renderings;
}

/** Keeps each node's record true: which pool it is in, and under which objects it got its files. */
export class Enrolment {
  readonly #parts: Parts;
  readonly #definition: string;

  /** `definition` has the UIDs of the configs' CRDs, with which they all go. */
  constructor(parts: Parts, definition: string) {
    this.#parts = parts;
    this.#definition = definition;
  }

  #basisOf(pool: Pool): string {
    return `${this.#definition} ${pool.metadata.uid}`;
  }

  /** Notes what keeps each node from the target. Undefined if that changed a record. */
  async findObstacles(
    pool: Pool,
    rendering: Rendering,
    machines: readonly Machine[],
    signal: AbortSignal,
  ): Promise<Machine[] | undefined> {
    const { actions, renderings } = this.#parts;
    const target = rendering.target ? renderings.find(rendering.target) : undefined;
    const basis = this.#basisOf(pool);
    const discards = pool.metadata.annotations?.[CONSENTS.discard] === rendering.target;
    const judged: Machine[] = [];
    let settled = true;
    for (const machine of machines) {
      const { record } = machine;
      if (!target || !record.status) {
        judged.push(machine);
        continue;
      }
      // A record that release 0.1 made has no basis, and has stood for as long as its pool.
      const inDoubt = (record.spec.basis ?? basis) !== basis && !discards;
      const held = inDoubt ? whyHeld(record, renderings.find(record.status.config), target) : undefined;
      // A node at work may be about to have more than it has said.
      if (!held && !(inDoubt && isBusy(machine))) {
        settled = (await actions.amend(record, { basis }, signal)) && settled;
      }
      const misfit = record.status.config === target.name ? undefined : whyMisfit(record, target);
      judged.push({ ...machine, obstacle: held ?? misfit });
    }
    return settled ? judged : undefined;
  }

  /** Makes the records follow the roster. Undefined if that changed any, so that the rest waits for the watch. */
  async enrolMembers(pools: readonly CheckedPool[], signal: AbortSignal): Promise<Machine[] | undefined> {
    const { api, members, mirrors, actions } = this.#parts;
    const { records, nodes } = mirrors;
    const machines: Machine[] = [];
    let settled = true;
    for (const { name, role } of members.list) {
      const [node, record] = [nodes.items.get(name), records.items.get(name)];
      const place = placeOf(role, node, record, pools);
      const pool = pools.find((each) => each.name === place.pool)?.object;
      const left = pools.find((each) => each.name === record?.spec.pool)?.object;
      // A move out of a pool that still stands is somebody's wish.
      const wished = pool && left && (record?.spec.basis ?? this.#basisOf(left)) === this.#basisOf(left);
      const standing = {
        nodeUid: (place.byLabels ? node?.uid : undefined) ?? record?.spec.nodeUid,
        basis: wished ? this.#basisOf(pool) : NO_BASIS,
      };
      settled = pool !== undefined && (await actions.enrol(name, pool, standing, signal)) && settled;
      if (record) {
        machines.push({ name, role, node, record });
      }
    }
    for (const [name, { metadata }] of records.items) {
      // A new leader's address book may lag, but a removed node's Node is gone too.
      if (!members.find(name) && !nodes.items.has(name)) {
        await api.remove(`${collections.records}/${name}`, { preconditions: { uid: metadata.uid }, signal });
      }
    }
    return settled ? machines : undefined;
  }
}
