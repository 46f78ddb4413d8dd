import type { Command } from 'commander';
import { BadInput, Failure } from '../../../base/errors.ts';
import { MiB, readInput } from '../../../base/input.ts';
import {
  confirm,
  examples,
  type JsonOption,
  printJson,
  report,
  terminalProgress,
} from '../../../runtime/cli/output.ts';

interface Options extends JsonOption {
  readonly filename: string;
  readonly dryRun?: boolean;
  readonly output?: string;
  readonly adopt?: boolean;
  readonly acceptDowntime?: boolean;
  readonly sshConfig?: string;
  readonly sudoPasswordFile?: string;
  readonly yes?: boolean;
}

export function define(command: Command): void {
  const shown = examples('holdfast fleet apply -f fleet.yaml --dry-run', 'holdfast fleet apply -f fleet.yaml');
  command.addHelpText('after', shown);
  command
    .command('apply')
    .description('make the hosts of a fleet file a cluster, or bring them in line with it')
    .requiredOption('-f, --filename <file>', 'the fleet file, or - for standard input')
    .option('--dry-run', 'check every host, and show what would be done; change nothing')
    .option('-o, --output <file>', 'where the kubeconfig goes (default: beside the fleet file, as NAME.kubeconfig)')
    .option('--adopt', 'take on the cluster that the servers already belong to, although this file did not make it')
    .option('--accept-downtime', 'let a changed config restart the API where no other server can stand in')
    .option('--ssh-config <file>', 'a config for ssh, in place of ~/.ssh/config')
    .option('--sudo-password-file <file>', 'the password for hosts whose sudo wants one, or - to read it')
    .option('-y, --yes', 'do not ask before dropping keys of the ClusterConfig')
    .option('--json', 'print JSON')
    .addHelpText('after', shown)
    .action(apply);
  command
    .command('inspect', { hidden: true })
    .description('check this host for "fleet apply", which runs this over ssh')
    .action(async () => {
      const { inspect, questionSchema } = await import('../inspect.ts');
      printJson(await inspect(questionSchema.parse(JSON.parse(await readInput('-', 16 * MiB)))));
    });
}

async function apply(options: Options): Promise<void> {
  const { filename, dryRun = false, adopt = false, acceptDowntime = false, sudoPasswordFile } = options;
  if (filename === '-' && sudoPasswordFile === '-') {
    throw new BadInput('only one of the fleet file and the password can come from standard input');
  }
  const [{ readFleet }, { openOutput }, { waysToAsk }, { applyFleet }, { faultsIn, printResult }] = await Promise.all([
    import('../file.ts'),
    import('../kubeconfig.ts'),
    import('../password.ts'),
    import('../apply.ts'),
    import('../result.ts'),
  ]);
  const progress = terminalProgress();
  const fleet = await readFleet(filename);
  if (fleet.hosts.filter(({ role }) => role === 'server').length === 2) {
    progress.warn('two servers lose the API when either fails; have one, or three');
  }
  const output = await openOutput(filename, options.output);
  const ssh = { config: options.sshConfig, ...(await waysToAsk(sudoPasswordFile)) };
  const ask = (question: string): Promise<void> => confirm(question, options);
  const result = await applyFleet({ fleet, output, dryRun, adopt, acceptDowntime, ssh, progress, confirm: ask });
  report(options, result, printResult);
  const faults = faultsIn(result, fleet);
  if (faults.length > 0) {
    throw new Failure(faults.join('\n'), { fix: 'Mend that, and run this again: it goes on where it stopped.' });
  }
}
