import { type Command, Option } from 'commander';
import { BadInput } from '../../../base/errors.ts';
import { confirm, examples, type JsonOption, terminalProgress } from '../../../runtime/cli/output.ts';
import { readPassphrase } from '../../backups/passphrase.ts';
import { acceptStoreFlags, type StoreFlags } from '../../backups/s3/source.ts';
import { ignoreOption } from '../../preflight/ignore-option.ts';
import { restore } from '../restore.ts';
import { reportRebuilt } from './rebuilt.ts';

interface Options extends JsonOption, StoreFlags {
  readonly passphraseFile?: string;
  readonly config?: string;
  readonly ignore?: string[];
  readonly isolated?: boolean;
  readonly takeOver?: boolean;
  readonly yes?: boolean;
}

export function define(command: Command): void {
  acceptStoreFlags(command)
    .argument(
      '<file>',
      'a backup, - for standard input, or the s3:// address of a backup or of a folder for its newest',
    )
    .option('--passphrase-file <file>', 'the passphrase of an encrypted backup')
    .option('--config <file>', "a config to use in place of the host's or the backup's")
    .addOption(
      new Option('--isolated', 'a drill: a copy of the cluster that no other node hears of').conflicts('takeOver'),
    )
    .option('--take-over', 'go ahead although a former server answers, and retire it')
    .addOption(ignoreOption())
    .option('-y, --yes', 'do not ask, and take servers that do not answer for lost')
    .option('--json', 'print JSON')
    .addHelpText(
      'after',
      examples(
        'holdfast restore cluster.tar.gz',
        'holdfast restore cluster.tar.gz --isolated',
        'holdfast restore cluster.tar.gz.enc --passphrase-file /root/passphrase',
        'holdfast restore s3://backups/production --s3-endpoint https://s3.example.org --passphrase-file /root/passphrase',
      ),
    )
    .action(async (file: string, options: Options) => {
      const { passphraseFile, config, ignore } = options;
      if ([file, passphraseFile, config, options.s3CredentialsFile].filter((path) => path === '-').length > 1) {
        throw new BadInput(
          'only one of the backup, the passphrase, the config and the credentials can come from standard input',
        );
      }
      const passphrase = passphraseFile === undefined ? undefined : await readPassphrase(passphraseFile);
      const unlessDrill = options.takeOver ? 'take-over' : 'careful';
      const mode = options.isolated ? 'isolated' : unlessDrill;
      reportRebuilt(
        options,
        await restore({
          file,
          store: options,
          passphrase,
          config,
          ignore,
          mode,
          progress: terminalProgress(),
          confirm: (question) => confirm(question, options),
        }),
      );
    });
}
