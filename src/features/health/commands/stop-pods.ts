import type { Command } from 'commander';
import { showUnits } from '../../../base/clients/systemd.ts';
import { tryCommand } from '../../../base/command.ts';
import { Failure } from '../../../base/errors.ts';
import { unitOf } from '../../../model/program.ts';
import { confirm, examples, type JsonOption, print, report } from '../../../runtime/cli/output.ts';
import { currentUser } from '../../../runtime/events.ts';
import { readState } from '../../../runtime/state.ts';
import { stopPods } from '../runtime/shutdown.ts';

export function define(command: Command): void {
  command
    .option('-y, --yes', 'do not ask')
    .option('--at-shutdown', 'for holdfast-pods.service: do nothing unless the host is shutting down')
    .option('--json', 'print JSON')
    .addHelpText('after', examples('holdfast maintenance on && systemctl stop holdfast-kubelet && holdfast stop-pods'))
    .action(async (options: JsonOption & { readonly yes?: boolean; readonly atShutdown?: boolean }) => {
      if (options.atShutdown) {
        const { stdout } = await tryCommand(['systemctl', 'is-system-running']);
        if (stdout.trim() === 'stopping') {
          print(await stopPods('the shutdown'));
        }
        return;
      }
      await readState();
      const [kubelet] = await showUnits([unitOf('kubelet')]);
      if (kubelet?.pid) {
        throw new Failure('the kubelet is running, and would start the pods again', {
          fix: 'Run "holdfast maintenance on" and "systemctl stop holdfast-kubelet" first.',
        });
      }
      await confirm('Stop every pod on this node?', options);
      report(options, { message: await stopPods(currentUser()) }, ({ message }) => print(message));
    });
}
