import type { Source } from '../base/tasks.ts';
import type { ProgramName } from '../model/program.ts';
import type { Gate, Part } from './feature.ts';

/** A part that is made of smaller ones. It adds its service and its objects itself. */
export function combine(...parts: readonly Part[]): Part<never> {
  return {
    tasks: parts.flatMap((part) => part.tasks ?? []),
    leaderTasks: parts.flatMap((part) => part.leaderTasks ?? []),
    handlers: parts.flatMap((part) => part.handlers ?? []),
    gates: parts.flatMap((part) => part.gates ?? []),
    addOns: parts.flatMap((part) => part.addOns ?? []),
    status: () => Object.assign({}, ...parts.map((part) => part.status?.())),
  };
}

/** Holds a program back until a value is truthy. `what` completes "waiting for". */
export function waitUntil(input: Source & { readonly value: unknown }, name: ProgramName, what: string): Gate {
  return {
    on: [input],
    pass: (program) =>
      program.name !== name || program.waitingFor || input.value ? program : { ...program, waitingFor: what },
  };
}
