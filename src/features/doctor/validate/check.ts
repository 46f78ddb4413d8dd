import type { MemberObservation, Observation } from './observation.ts';

export interface Problem {
  readonly node?: string | undefined;
  readonly message: string;
  /** Of a problem that the node's daemon states. */
  readonly id?: string;
  readonly fix?: string;
}

export interface Check {
  readonly id: string;
  /** "unknown" when what the check needs did not answer, which another check then reports. */
  readonly result: 'ok' | 'failed' | 'unknown';
  readonly summary: string;
  readonly problems: readonly Problem[];
}

export function check(id: string, summary: string, problems: readonly Problem[]): Check {
  return { id, result: problems.length === 0 ? 'ok' : 'failed', summary, problems };
}

export function unknown(id: string, why: string): Check {
  return { id, result: 'unknown', summary: `not checked: ${why}`, problems: [] };
}

export function serversOf({ members }: Observation): MemberObservation[] {
  return members.filter(({ member }) => member.role === 'server');
}
