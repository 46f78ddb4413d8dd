import type { Command } from 'commander';

export function define(command: Command): void {
  command.action(async () => {
    const { runDaemon } = await import('../run-daemon.ts');
    await runDaemon();
    process.exit(0);
  });
}
