import { join } from 'node:path';
import { type CommandOptions, type CommandResult, tryCommand } from '../../src/base/command.ts';
import { packageRoot } from '../../src/lab/layout.ts';

export const HOLDFAST: string = join(packageRoot(), 'bin/holdfast');

/** Runs the built command line on the host. */
export function holdfast(args: readonly string[], options?: CommandOptions): Promise<CommandResult> {
  // No test may reach a cluster of the person who runs it.
  const env = { KUBECONFIG: '/dev/null', ...options?.env };
  return tryCommand([process.execPath, HOLDFAST, ...args], { ...options, env });
}
