import type { Command } from 'commander';
import { Failure, messageOf } from '../../../base/errors.ts';
import { examples, type JsonOption, print, printStyled, report } from '../../../runtime/cli/output.ts';
import { nodeApi } from '../../../runtime/clients.ts';
import { callDaemon } from '../../../runtime/routes/call-daemon.ts';
import { statusWith } from '../../../runtime/routes/common.ts';
import { readState } from '../../../runtime/state.ts';
import { isTroubled, listCharts } from '../charts.ts';
import { MANIFESTS_FOLDER } from '../folder.ts';
import { manifestsStatusSchema } from '../status.ts';

export function define(command: Command): void {
  command
    .option('--json', 'print JSON')
    .addHelpText('after', examples(`cp ingress.yaml ${MANIFESTS_FOLDER}/`, 'holdfast manifests'))
    .action(async (options: JsonOption) => {
      const { node } = await readState('server');
      const { manifests, addOns } = await callDaemon(statusWith({ manifests: manifestsStatusSchema.optional() }), {});
      if (!manifests) {
        throw new Failure(`${node.name} applies no manifests: ${node.retired}`);
      }
      const problems = [...manifests.problems];
      const listed = await listCharts(nodeApi()).catch((error: unknown) => {
        problems.push(`cannot list the charts: ${messageOf(error)}`);
        return [];
      });
      const idle = addOns?.find(({ id, state }) => id === 'charts' && state !== 'on');
      const charts = idle
        ? listed.map(({ name }) => ({ name, state: 'Ignored' as const, message: idle.summary }))
        : listed;
      report(options, { folder: MANIFESTS_FOLDER, ...manifests, problems, charts }, ({ folder, files, applied }) => {
        print(`Folder: ${folder}\nFiles: ${files}\nObjects applied by this server: ${applied}`);
        for (const chart of charts) {
          const line = `Chart ${chart.name}: ${chart.state}: ${chart.message}`;
          isTroubled(chart) ? printStyled('red', line) : print(line);
        }
        for (const problem of problems) {
          printStyled('red', problem);
        }
      });
      process.exitCode = problems.length > 0 || charts.some(isTroubled) ? 1 : 0;
    });
}
