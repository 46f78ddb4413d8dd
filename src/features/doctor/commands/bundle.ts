import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { Command } from 'commander';
import { BadInput, tolerate } from '../../../base/errors.ts';
import { destinationOf, writeOutput } from '../../../base/output-file.ts';
import { parseDuration } from '../../../base/time.ts';
import { asker, deliver } from '../../../runtime/cli/asker.ts';
import { examples, type JsonOption, print, report, terminalProgress } from '../../../runtime/cli/output.ts';
import { BUNDLE } from '../../explain/outputs.ts';
import { collectBundle } from '../bundle.ts';

interface Options extends JsonOption {
  readonly output: string;
  readonly since: string;
}

async function bundle(options: Options): Promise<void> {
  const { output } = options;
  const isFolder = output !== '-' && (await tolerate(stat(output), 'ENOENT', 'ENOTDIR', 'ELOOP'))?.isDirectory();
  const named = isFolder ? undefined : await destinationOf(output, BUNDLE);
  if (!asker && named?.kind === 'stdout' && (options.json || process.stdout.isTTY)) {
    throw new BadInput('the archive needs standard output to itself', {
      fix: 'Redirect it to a file, without --json.',
    });
  }
  const { name, archive, files, skipped } = await collectBundle(parseDuration(options.since));
  const progress = terminalProgress();
  for (const { what, reason } of skipped) {
    progress.warn(`${what} is left out: ${reason}`);
  }
  const writeHere = async (path: string): Promise<string> => {
    await writeOutput(named ?? (await destinationOf(path, BUNDLE)), archive);
    return named?.kind === 'stdout' ? '-' : path;
  };
  const file = `${name}.tar.gz`;
  const path = await (asker ? deliver(file, [archive]) : writeHere(named ? output : join(output, file)));
  if (path === '-') {
    return;
  }
  report(options, { file: path, bytes: archive.length, files, skipped }, () => {
    print(path);
    console.error(
      'Keys, tokens and passwords are removed. Names and addresses are not: look inside before you share it.',
    );
  });
}

export function define(command: Command): void {
  command
    .option('-o, --output <file>', 'the archive, or a folder for it; - is standard output', '.')
    .option('--since <duration>', 'how much of the journal to take', '48h')
    .option('--json', 'print the path and the contents as JSON')
    .addHelpText(
      'after',
      examples(
        'sudo holdfast bundle',
        'sudo holdfast bundle --since 2h -o node.tar.gz',
        'holdfast explain node.tar.gz',
      ),
    )
    .action(bundle);
}
