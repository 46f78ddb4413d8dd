import type { Command } from 'commander';
import { paths } from '../../../model/paths.ts';
import { examples, type JsonOption, print, report, terminalProgress } from '../../../runtime/cli/output.ts';
import { ignoreOption } from '../../preflight/ignore-option.ts';

interface Options extends JsonOption {
  readonly config?: string;
  readonly ignore?: string[];
  readonly printToken?: boolean;
}

export function define(command: Command): void {
  command
    .option('--config <file>', `the config to use and to keep as ${paths.config}`)
    .addOption(ignoreOption())
    .option('--print-token', 'print a join token for workers, also where the output is no terminal')
    .option('--json', 'print JSON, with a join token for workers')
    .addHelpText('after', examples('sudo holdfast init', 'sudo holdfast init --config cluster.yaml'))
    .action(async (options: Options) => {
      const { init, tokenForWorkers } = await import('../init.ts');
      const { node, cluster } = await init({ ...options, progress: terminalProgress() });
      // Any other output is likely a boot log, which more people can read than should join the cluster.
      const token = options.json || options.printToken || process.stdout.isTTY ? await tokenForWorkers() : undefined;
      const result = { cluster: cluster.clusterName, name: node.name, address: node.address, token };
      report(options, { ...result, kubeconfig: paths.adminKubeconfig }, () => {
        print(`The cluster ${cluster.clusterName} is up. Its admin kubeconfig is ${paths.adminKubeconfig}.`);
        if (token === undefined) {
          print('To add a worker, use a token from "holdfast token create".');
        } else {
          print('To add a worker in the next 24 hours, run this on it as root:');
          print(`\n  holdfast join ${token}\n`);
        }
        print('To add a server, use a token from "holdfast token create --role server".');
      });
    });
}
