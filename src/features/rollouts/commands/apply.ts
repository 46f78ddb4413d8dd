import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { type Command, Option } from 'commander';
import { BadInput, tolerate } from '../../../base/errors.ts';
import { listFolder } from '../../../base/files.ts';
import { inputName, MiB, readInput } from '../../../base/input.ts';
import { compareText } from '../../../base/text.ts';
import { configSchema } from '../../../model/config/schema.ts';
import { paths } from '../../../model/paths.ts';
import { SERVER_POOL } from '../../../model/resources.ts';
import { confirm, examples, print, report, terminalProgress } from '../../../runtime/cli/output.ts';
import { serverApi } from '../../../runtime/clients.ts';
import { nodeFile, readState } from '../../../runtime/state.ts';
import { warnOfRefusals } from '../../hardening/warn.ts';
import { checkAgainstHost } from '../config/host-facts.ts';
import { type Manifest, readManifests } from '../manifests/read.ts';
import { Disk } from '../node/disk.ts';
import { withFix } from '../node/local-fix.ts';
import { readHostFacts } from '../node/observer.ts';
import { readUpdateState } from '../node/state.ts';
import { printPreview, questionBefore } from '../print-preview.ts';
import { BadField } from '../resources/fields.ts';
import { type Applied, applyManifests } from '../rollout/apply.ts';
import { refuseInert } from '../rollout/no-effect.ts';
import { consent } from '../rollout/operator.ts';
import { type PoolPreview, preview, previewOffline } from '../rollout/preview.ts';
import { follow, readTimeout, withRolloutOptions } from './cluster.ts';
import { changeThisNode, type LocalOptions } from './local-fix.ts';

interface Options extends LocalOptions {
  readonly filename: readonly string[];
  readonly wait?: boolean;
  readonly timeout?: string;
  readonly acceptDowntime?: boolean;
  readonly local?: boolean;
}

const MANIFEST_LIMIT = 4 * MiB;

export function define(command: Command): void {
  command
    .requiredOption('-f, --filename <path...>', 'YAML or JSON files, folders of them, or - for standard input')
    .option(
      '--dry-run',
      'show the diff, what each node would suffer and which pods would hold up a drain or lose data; change nothing',
    );
  withRolloutOptions(command)
    .addOption(
      new Option('--local', 'apply to this node alone, without the API or a drain').conflicts([
        'wait',
        'acceptDowntime',
      ]),
    )
    .option('-y, --yes', 'do not ask before a drain, a reboot, or dropping keys of a ClusterConfig')
    .option('--json', 'print JSON')
    .addHelpText(
      'after',
      examples(
        'holdfast apply -f cluster-config.yaml --wait',
        'holdfast apply -f chrony.yaml --dry-run',
        'holdfast apply -f machine-configs/ --wait',
        'holdfast apply -f fix.yaml --local       # on the broken node, while the API is down',
      ),
    )
    .action(async (options: Options) => {
      const manifests = await readAll(options.filename);
      if (options.local) {
        await applyHere(manifests, options);
      } else if (options.dryRun && !(await tolerate(nodeFile.read(), 'EACCES'))) {
        await checkOffline(manifests, options);
      } else {
        await applyToCluster(manifests, options);
      }
    });
}

export async function filesAt(path: string): Promise<string[]> {
  const found = path === '-' ? undefined : await stat(path).catch(() => undefined);
  if (!found?.isDirectory()) {
    return [path];
  }
  const names = (await listFolder(path)).filter((name) => /^[^.].*\.(ya?ml|json)$/i.test(name));
  if (names.length === 0) {
    throw new BadInput(`the folder ${path} has no .yaml, .yml or .json file`);
  }
  return names.map((name) => join(path, name));
}

async function readAll(paths: readonly string[]): Promise<Manifest[]> {
  const manifests: Manifest[] = [];
  for (const file of (await Promise.all(paths.map(filesAt))).flat()) {
    manifests.push(...readManifests(await readInput(file, MANIFEST_LIMIT), inputName(file)));
  }
  for (const { warnings } of manifests) {
    warnings.forEach(terminalProgress().warn);
  }
  return manifests;
}

async function checkOffline(manifests: readonly Manifest[], options: Options): Promise<void> {
  await refuseInert(manifests, []);
  const pools = previewOffline(manifests);
  terminalProgress().warn(
    'no cluster can be asked from here, so this is what a new one would get; users are not checked',
  );
  const objects = manifests.map(({ kind, metadata }) => ({ kind, name: metadata.name, result: 'created' as const }));
  printResult({ dryRun: true, objects, pools }, options);
}

interface Result {
  readonly dryRun: boolean;
  readonly objects: readonly Applied[];
  readonly pools: readonly PoolPreview[];
}

function printResult(result: Result, options: Options): void {
  report(options, result, ({ dryRun, objects, pools }) => {
    for (const { kind, name, result, dropped = [] } of objects) {
      print(`${kind.toLowerCase()}/${name} ${result}${dryRun ? ' (dry run)' : ''}`);
      if (dropped.length > 0) {
        print(`  drops ${dropped.join(', ')}`);
      }
    }
    for (const pool of pools) {
      printPreview(pool, dryRun);
    }
    if (!dryRun && !options.wait && pools.some(({ nodes }) => nodes.some(({ disruption }) => disruption.changes))) {
      print('\nFollow it with "holdfast rollout status --watch".');
    }
  });
}

async function applyToCluster(manifests: readonly Manifest[], options: Options): Promise<void> {
  const dryRun = options.dryRun ?? false;
  const timeout = readTimeout(options.timeout);
  const api = await serverApi();
  const previews = await preview(api, manifests);
  const isProfileNew = previews.some(
    ({ name, differences }) => name === SERVER_POOL && differences.some(({ subject }) => subject === 'profile'),
  );
  for (const { kind, spec } of isProfileNew ? manifests : []) {
    if (kind === 'ClusterConfig') {
      await warnOfRefusals(configSchema.parse(spec));
    }
  }
  const question = questionBefore(previews);
  if (question && !dryRun) {
    await confirm(question, { yes: options.yes, onlyAtTerminal: true });
  }
  const objects = await applyManifests(api, manifests, previews, dryRun, (text) => confirm(text, options));
  if (options.acceptDowntime && !dryRun) {
    await consent(api, SERVER_POOL, 'downtime');
  }
  const pools = previews.map((pool) => ({ ...pool, needsDowntime: pool.needsDowntime && !options.acceptDowntime }));
  printResult({ dryRun, objects, pools }, options);
  if (options.wait && !dryRun) {
    await follow(
      api,
      pools.map(({ name }) => name),
      timeout,
    );
  }
}

async function applyHere(manifests: readonly Manifest[], options: Options): Promise<void> {
  const { node } = await readState();
  const state = await readUpdateState();
  await refuseInert(manifests, [state.applied.host.units]);
  const facts = await readHostFacts(new Disk());
  const layers = [...manifests]
    .sort((first, second) => compareText(first.metadata.name, second.metadata.name))
    .map((manifest) => {
      try {
        if (manifest.kind !== 'MachineConfig') {
          const instead = manifest.kind === 'ClusterConfig' ? `; put its spec in a file in ${paths.configFolder}` : '';
          throw new BadField(['kind'], `a ${instead ? manifest.kind : 'pool'} cannot be applied to one node${instead}`);
        }
        checkAgainstHost(manifest.spec, node.name, facts);
        return manifest.spec;
      } catch (error) {
        throw error instanceof BadField ? manifest.locate(error) : error;
      }
    });
  await changeThisNode(state, withFix(state, layers), options);
}
