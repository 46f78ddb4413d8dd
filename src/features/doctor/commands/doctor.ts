import { type Command, Option } from 'commander';
import { BadInput } from '../../../base/errors.ts';
import { examples, type JsonOption, print, printTable, report } from '../../../runtime/cli/output.ts';
import { exitCodeOf, printDiagnosis, printFinding, printSkipped } from '../../explain/print.ts';
import type { ClusterDiagnosis } from '../live/cluster.ts';
import { diagnoseNode } from '../live/isolated.ts';

interface Options extends JsonOption {
  readonly cluster?: boolean;
  readonly inProcess?: boolean;
}

function printCluster({ findings, skipped, nodes }: ClusterDiagnosis): void {
  findings.forEach(printFinding);
  printSkipped('Could not check', skipped);
  print();
  printTable(
    ['NODE', 'VERDICT'],
    nodes.map(({ name, verdict }) => [name, verdict]),
  );
}

/** The process that `diagnoseNode` starts. Its answer is one line of JSON. */
async function examineHere(): Promise<void> {
  const [{ examineNode }, { redactStrings }] = await Promise.all([
    import('../live/examine.ts'),
    import('../../explain/redact.ts'),
  ]);
  // The evidence travels to other nodes and into the API.
  process.stdout.write(`${JSON.stringify(await examineNode(), redactStrings([]))}\n`);
}

async function doctor(options: Options): Promise<void> {
  if (process.platform !== 'linux') {
    throw new BadInput('doctor examines the Linux host that it runs on', {
      fix: 'Use "holdfast explain" on its logs.',
    });
  }
  if (options.inProcess) {
    await examineHere();
  } else if (options.cluster) {
    const diagnosis = await (await import('../live/cluster.ts')).diagnoseCluster();
    report(options, diagnosis, printCluster);
    process.exitCode = exitCodeOf(diagnosis);
  } else {
    const diagnosis = await diagnoseNode();
    report(options, diagnosis, () => printDiagnosis(diagnosis, 'Could not check'));
    process.exitCode = exitCodeOf(diagnosis);
  }
}

export function define(command: Command): void {
  command
    .option('--cluster', 'gather from every holdfast node; run it on a server')
    .option('--json', 'print JSON')
    .addOption(new Option('--in-process').hideHelp())
    .addHelpText(
      'after',
      '\nIt changes nothing, waits 10 seconds at most for what is hung, and says what it could not check.',
    )
    .addHelpText('after', examples('sudo holdfast doctor', 'sudo holdfast doctor --cluster --json'))
    .action(doctor);
}
