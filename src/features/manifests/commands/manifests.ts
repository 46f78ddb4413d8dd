import type { Command } from 'commander';
import { Failure } from '../../../base/errors.ts';
import { examples, type JsonOption, print, printStyled, report } from '../../../runtime/cli/output.ts';
import { callDaemon } from '../../../runtime/routes/call-daemon.ts';
import { statusWith } from '../../../runtime/routes/common.ts';
import { readState } from '../../../runtime/state.ts';
import { MANIFESTS_FOLDER } from '../folder.ts';
import { manifestsStatusSchema } from '../status.ts';

export function define(command: Command): void {
  command
    .option('--json', 'print JSON')
    .addHelpText('after', examples(`cp ingress.yaml ${MANIFESTS_FOLDER}/`, 'holdfast manifests'))
    .action(async (options: JsonOption) => {
      const { node } = await readState('server');
      const { manifests } = await callDaemon(statusWith({ manifests: manifestsStatusSchema.optional() }), {});
      if (!manifests) {
        throw new Failure(`${node.name} applies no manifests: ${node.retired}`);
      }
      report(options, { folder: MANIFESTS_FOLDER, ...manifests }, ({ folder, files, applied, problems }) => {
        print(`Folder: ${folder}\nFiles: ${files}\nObjects applied by this server: ${applied}`);
        for (const problem of problems) {
          printStyled('red', problem);
        }
      });
      process.exitCode = manifests.problems.length > 0 ? 1 : 0;
    });
}
