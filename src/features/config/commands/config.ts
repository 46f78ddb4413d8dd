import type { Command } from 'commander';
import { inputName } from '../../../base/input.ts';
import { requireFit } from '../../../model/config/schema.ts';
import { paths } from '../../../model/paths.ts';
import { ports } from '../../../model/ports.ts';
import { examples, type JsonOption, print, report, terminalProgress } from '../../../runtime/cli/output.ts';
import { caveatsOf } from '../../../runtime/config/caveats.ts';
import { configInForce, readRunning } from '../../../runtime/config/in-force.ts';
import { requireSafeChange } from '../../../runtime/config/safe-change.ts';
import { callDaemon } from '../../../runtime/routes/call-daemon.ts';
import { reload as reloadRoute } from '../../../runtime/routes/common.ts';
import { clusterFile, nodeFile } from '../../../runtime/state.ts';
import { parseEndpoint } from '../../gossip/wire/endpoint.ts';
import { parseWaivers } from '../../preflight/preflight.ts';
import { loadRegistries } from '../../registries/files.ts';
import { awaitTrial } from '../await-trial.ts';
import { readGivenConfig } from '../given.ts';

export function define(command: Command): void {
  const shown = examples('holdfast config check cluster.yaml', 'sudo holdfast config reload');
  command.addHelpText('after', shown);
  command
    .command('check')
    .description('check a config, on any machine; nothing is changed')
    .argument('[file]', `a config, or - for standard input (default: ${paths.config}, against this node's cluster)`)
    .option('--json', 'print JSON')
    .addHelpText('after', shown)
    .action(check);
  command
    .command('reload')
    .description("put this host's config in force, and wait until its programs run with it or it is rolled back")
    .option('--json', 'print JSON')
    .addHelpText('after', shown)
    .action(reload);
}

async function reload(options: JsonOption): Promise<void> {
  await callDaemon(reloadRoute, {});
  const unproven = await awaitTrial();
  loadRegistries(await configInForce()).faults.forEach(terminalProgress().warn);
  report(options, { unproven }, () =>
    print(
      unproven.length === 0
        ? 'The config is in force.'
        : `The config is in force, but has not run yet with ${unproven.join(', ')}; "holdfast status" says why.`,
    ),
  );
  process.exitCode = unproven.length === 0 ? 0 : 1;
}

async function check(file: string | undefined, options: JsonOption): Promise<void> {
  const progress = terminalProgress();
  const { config, sources = [] } = await readGivenConfig({ config: file, progress });
  await parseWaivers(config.preflight.ignore);
  for (const seed of config.gossip.seeds) {
    parseEndpoint(seed, ports.gossip);
  }
  // A named file may be meant for another cluster.
  const cluster = file === undefined ? await clusterFile.read() : undefined;
  if (cluster) {
    requireFit(config, cluster, (await nodeFile.read())?.name);
  }
  await requireSafeChange(config, sources, cluster && (await readRunning())?.config);
  [...caveatsOf(config), ...loadRegistries(config).faults].forEach(progress.warn);
  const subject = file === undefined ? "This host's config" : `The config in ${inputName(file)}`;
  report(options, { valid: true }, () => print(`${subject} is valid.`));
}
