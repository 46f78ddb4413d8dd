import * as z from 'zod';
import { paths } from './paths.ts';
import type { ProgramName } from './program.ts';

const phaseSchema = z.enum([
  /** Not running, because something that it needs is missing. */
  'waiting',
  'starting',
  'ready',
  /** It answers, and says that it cannot serve. */
  'unready',
  /** It does not answer, and has not been judged hung yet. */
  'unresponsive',
  /** Judged hung and left alone: the budget is spent, or the node is in maintenance. */
  'hung',
  'restarting',
  /** It will not stay up. `log` has its last lines. */
  'crash-looping',
  /** Not running, and left so during maintenance. */
  'stopped',
]);

export type Phase = z.output<typeof phaseSchema>;

/** One entry of `programs` in the node's status. */
export const programStateSchema = z.object({
  // A later release may run a program that this one does not know.
  name: z.custom<ProgramName>((name) => typeof name === 'string'),
  // A later release may have more phases, of which none is to pass for ready.
  phase: phaseSchema.catch('unready'),
  /** Empty when there is nothing to explain. */
  reason: z.string(),
  /** When it entered this phase. */
  since: z.string(),
  pid: z.int().optional(),
  /** Exits since boot, whoever caused them. */
  restarts: z.int(),
  /** Of those, the crashes and the hangs. Release 0.1 does not tell them apart. */
  failures: z.int().optional(),
  /** It is away for a restart that holdfast or an operator asked for, and not overdue. */
  planned: z.boolean().optional(),
  log: z.array(z.string()).readonly(),
});

export type ProgramState = Readonly<z.output<typeof programStateSchema>>;

export function describePhase({ name, phase, reason }: Record<'name' | 'phase' | 'reason', string>): string {
  return `${name} is ${phase}${reason ? `: ${reason}` : ''}`;
}

export const healthPaths = {
  /** systemd leaves a record here whenever a program ends. */
  exits: `${paths.run}/exits`,
  /** What a new daemon must know of the last one's acts. It is meant to vanish at a reboot. */
  history: `${paths.run}/health`,
  dumps: `${paths.state}/dumps`,
  maintenance: `${paths.state}/maintenance.json`,
  lastBoot: `${paths.state}/last-boot.json`,
} as const;

/** Milliseconds since boot, less any time suspended. Unlike `monotonic`, it means the same to the next daemon. */
export function bootClock(): number {
  return Number(process.hrtime.bigint() / 1_000_000n);
}
