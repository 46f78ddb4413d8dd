import type { Command } from 'commander';
import { BadInput } from '../../../base/errors.ts';
import { exists } from '../../../base/files.ts';
import { readInput } from '../../../base/input.ts';
import { parseDuration } from '../../../base/time.ts';
import { paths } from '../../../model/paths.ts';
import { examples, type JsonOption, print, report, terminalProgress } from '../../../runtime/cli/output.ts';
import { ignoreOption } from '../../preflight/ignore-option.ts';

interface Options extends JsonOption {
  readonly config?: string;
  readonly ignore?: string[];
  readonly tokenFile?: string;
  readonly wait?: boolean;
  readonly timeout?: string;
}

const TOKEN_FILE_LIMIT = 64 * 1024;

export function define(command: Command): void {
  command
    .argument('[token]', 'the token; or the path of a file that holds it, or - for standard input')
    .option('--token-file <file>', 'read the token from this file')
    .option('--wait', 'keep trying until a server answers, as at first boot')
    .option('--timeout <duration>', 'like --wait, but give up after this long')
    .option('--config <file>', `the config to use and to keep as ${paths.config}`)
    .addOption(ignoreOption())
    .option('--json', 'print JSON')
    .addHelpText(
      'after',
      examples('sudo holdfast join hf1.AAx...', 'sudo holdfast join --wait --token-file /root/token'),
    )
    .action(async (argument: string | undefined, options: Options) => {
      // Any user can read a command line, and this takes the token out of it.
      process.title = 'holdfast join';
      const [{ join }, { parseToken }] = await Promise.all([import('../join.ts'), import('../token.ts')]);
      const token = parseToken(await tokenText(argument, options.tokenFile));
      const endless = options.wait ? Number.POSITIVE_INFINITY : undefined;
      const wait = options.timeout === undefined ? endless : parseDuration(options.timeout);
      const { node, cluster } = await join(token, { ...options, wait, progress: terminalProgress() });
      const { name, role, address } = node;
      report(options, { cluster: cluster.clusterName, name, role, address }, () => {
        print(`${name} is a ${role} of the cluster ${cluster.clusterName}.`);
      });
    });
}

async function tokenText(argument: string | undefined, file: string | undefined): Promise<string> {
  if ((argument === undefined) === (file === undefined)) {
    throw new BadInput('give one token, or one --token-file', {
      fix: 'Make one with "holdfast token create" on a server.',
    });
  }
  const given = argument ?? '';
  const isFile =
    given === '-' || given.includes('/') || (!/hf\d+\./.test(given) && (await exists(given.slice(0, 255))));
  return file !== undefined || isFile ? readInput(file ?? given, TOKEN_FILE_LIMIT) : given;
}
