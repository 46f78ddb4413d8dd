import type { Command } from 'commander';
import { asker } from '../../../runtime/cli/asker.ts';
import { wholeNumber } from '../../../runtime/cli/options.ts';
import { examples, interruption, print } from '../../../runtime/cli/output.ts';
import { readState } from '../../../runtime/state.ts';

export function define(command: Command): void {
  command
    .option('--port <number>', 'the port on 127.0.0.1, or 0 for any free one', wholeNumber(0, 65_535), 6442)
    .addHelpText(
      'after',
      examples(
        'holdfast ui',
        'holdfast --kubeconfig admin.kubeconfig ui',
        'ssh -t -L 6442:127.0.0.1:6442 server1 sudo holdfast ui',
      ),
    )
    .action(run);
}

async function run({ port }: { readonly port: number }): Promise<void> {
  const state = await readState('server');
  const [{ servePage }, { surveyor }] = await Promise.all([import('../ui/server.ts'), import('../ui/survey.ts')]);
  const signal = interruption();
  await servePage({
    port,
    secret: asker?.secret,
    survey: surveyor(state, signal),
    signal,
    onListening(url) {
      print(url);
      process.stderr.write('Open this address in a browser on this host, or through an SSH tunnel. Ctrl-C ends it.\n');
    },
  });
}
