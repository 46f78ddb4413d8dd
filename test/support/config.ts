import { expect } from 'vitest';
import type { TestNode } from './node.ts';
import { eventually } from './scenario.ts';

export const DROP_IN = '/etc/holdfast/config.d/mine.yaml';

export function setFlags(node: TestNode, program: string, flags: string): Promise<void> {
  return node.write(DROP_IN, `programs:\n  ${program}:\n    extraArgs: {${flags}}\n`);
}

export function commandLineOf(node: TestNode, program: string): Promise<string> {
  return node.run(`tr '\\0' ' ' < /proc/$(systemctl show --property=MainPID --value holdfast-${program})/cmdline`);
}

interface Status {
  readonly programs: readonly { readonly phase: string }[];
  readonly problems: readonly { readonly id: string; readonly message: string }[];
  readonly configTrial?: { readonly stage: string };
}

/** Waits until every program runs again and the config is rejected, and gives what `status` says of it. */
export function untilRolledBack(node: TestNode, timeout = 60_000): Promise<string> {
  return eventually(
    async () => {
      const { code, stdout } = await node.attempt('holdfast status --json');
      const { programs, problems, configTrial } = JSON.parse(stdout) as Status;
      const unready = programs.filter(({ phase }) => phase !== 'ready');
      expect({ code, stage: configTrial?.stage, unready }).toEqual({ code: 1, stage: 'rejected', unready: [] });
      return problems.find(({ id }) => id === 'config-rolled-back')?.message ?? '';
    },
    { timeout },
  );
}
