import type { MemberObservation, Observation } from './observation.ts';

export interface Flaw {
  readonly node?: string | undefined;
  readonly message: string;
  /** Of a problem that the node's daemon states. */
  readonly id?: string;
  readonly fix?: string;
}

export interface Judgement {
  readonly id: string;
  /** "unknown" when what the check needs did not answer, which another check then reports. */
  readonly result: 'ok' | 'failed' | 'unknown';
  readonly summary: string;
  readonly problems: readonly Flaw[];
}

export function check(id: string, summary: string, problems: readonly Flaw[]): Judgement {
  return { id, result: problems.length === 0 ? 'ok' : 'failed', summary, problems };
}

export function unknown(id: string, why: string): Judgement {
  return { id, result: 'unknown', summary: `not checked: ${why}`, problems: [] };
}

export function serversOf({ members }: Observation): MemberObservation[] {
  return members.filter(({ member }) => member.role === 'server');
}
