import { runCommand } from '../../src/base/command.ts';

/** Tests of the built command line never see a stale build. */
export async function setup(): Promise<void> {
  await runCommand([process.execPath, 'scripts/build.mjs']);
}
