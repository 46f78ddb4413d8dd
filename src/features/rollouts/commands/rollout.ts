import { type Command, Option } from 'commander';
import type { Kubernetes } from '../../../base/clients/kubernetes.ts';
import { BadInput, Failure } from '../../../base/errors.ts';
import { SERVER_POOL } from '../../../model/resources.ts';
import {
  confirm,
  examples,
  interruption,
  type JsonOption,
  print,
  printStyled,
  printTable,
  report,
  terminalProgress,
} from '../../../runtime/cli/output.ts';
import { serverApi } from '../../../runtime/clients.ts';
import { readState } from '../../../runtime/state.ts';
import { Disk } from '../node/disk.ts';
import { showDrift } from '../node/drift.ts';
import { guardUpdate } from '../node/guard.ts';
import { withoutFix } from '../node/local-fix.ts';
import { readUpdateState } from '../node/state.ts';
import { printDiff } from '../print-preview.ts';
import { REBOOT_REQUIRED_FILE } from '../resources/node-record.ts';
import type { Pool } from '../resources/pool.ts';
import {
  changePool,
  consent,
  earlierConfig,
  listPools,
  poolsSharingChange,
  recordRequest,
  resume,
  undo,
} from '../rollout/operator.ts';
import { failureOf, type PoolReport, readRollout } from '../rollout/report.ts';
import { follow, readTimeout, withRolloutOptions } from './cluster.ts';
import { changeThisNode, type LocalOptions } from './local-fix.ts';

interface WaitOptions extends JsonOption {
  readonly wait?: boolean;
  readonly timeout?: string;
  readonly acceptDowntime?: boolean;
  readonly discard?: boolean;
  readonly yes?: boolean;
}

const ANY_POOL = 'the pool; all of them by default';

export function define(command: Command): void {
  command.addHelpText(
    'after',
    examples(
      'holdfast rollout status --watch',
      'holdfast rollout restart worker --wait          # drain and reboot each worker in turn',
      'holdfast rollout undo worker',
      'holdfast rollout resume master --accept-downtime',
    ),
  );
  command
    .command('status')
    .description('show how far each pool is, what each node waits for, and any drift')
    .argument('[pool]', ANY_POOL)
    .option('-w, --watch', 'show progress until every node is up to date or a pool halts')
    .addOption(new Option('--timeout <duration>', 'like --watch, but stop after this long').implies({ watch: true }))
    .option('--json', 'print JSON')
    .addHelpText('after', examples('holdfast rollout status', 'holdfast rollout status worker --watch'))
    .action(showStatus);
  command
    .command('diff')
    .description("show how this node's files have drifted from its MachineConfigs")
    .option('--json', 'print JSON')
    .addHelpText('after', examples('holdfast rollout diff'))
    .action(showDiff);
  command
    .command('pause')
    .description(
      'begin on no more nodes; one that has been drained finishes, and one that is being drained is given back',
    )
    .argument('[pool]', ANY_POOL)
    .option('--json', 'print JSON')
    .addHelpText('after', examples('holdfast rollout pause worker'))
    .action((name: string | undefined, options: JsonOption) => request('paused', name, options, pause));
  withRolloutOptions(command.command('resume'))
    .description('end a pause, or try again after a halt or a refusal')
    .argument('[pool]', ANY_POOL)
    .option('--discard', 'update nodes that are Held, although they lose the files or the local fix that they keep')
    .option('--json', 'print JSON')
    .addHelpText('after', examples('holdfast rollout resume worker --wait'))
    .action((name: string | undefined, options: WaitOptions) => request('resumed', name, options, resumePool));
  withRolloutOptions(command.command('restart'))
    .description('drain and reboot each node in turn')
    .argument('[pool]', ANY_POOL)
    .option('-y, --yes', 'do not ask')
    .option('--json', 'print JSON')
    .addHelpText('after', examples('holdfast rollout restart worker --wait'))
    .action((name: string | undefined, options: WaitOptions) => request('restart-requested', name, options, restart));
  withRolloutOptions(command.command('undo'))
    .description('go back to the last config that the whole pool ran, until its configs change')
    .argument('[pool]', 'the pool; by default the one that has a change to undo')
    .addOption(
      new Option('--local', 'take away the fix that "holdfast apply --local" put on this node').conflicts([
        'wait',
        'acceptDowntime',
      ]),
    )
    .option('-y, --yes', 'with --local, do not ask before a reboot')
    .option('--json', 'print JSON')
    .addHelpText('after', examples('holdfast rollout undo --wait', 'holdfast rollout undo --local'))
    .action(undoChange);
  command
    .command('guard', { hidden: true })
    .description("roll back an update that keeps the daemon from running; holdfast's own unit runs this")
    .action(() => {
      const signal = interruption();
      return guardUpdate(signal).catch((error: unknown) => (signal.aborted ? undefined : Promise.reject(error)));
    });
}

/** Makes one request of each chosen pool. `act` returns what it did, in words. */
async function request(
  action: string,
  names: string | readonly string[] | undefined,
  options: WaitOptions,
  act: (api: Kubernetes, pool: Pool) => Promise<string>,
): Promise<void> {
  const timeout = readTimeout(options.timeout);
  const api = await serverApi();
  const pools = (await Promise.all([names].flat().map((name) => listPools(api, name)))).flat();
  if (act === restart) {
    const which = pools.map(({ metadata }) => `pool ${metadata.name}`).join(' and ');
    const question = `This will drain and reboot, in turn, every node of ${which}. Go on?`;
    await confirm(question, { yes: options.yes, onlyAtTerminal: true });
  }
  const servers = pools.find(({ metadata }) => metadata.name === SERVER_POOL);
  const requests: { pool: string; action: string; message: string }[] = [];
  for (const pool of pools) {
    const discards = options.discard && pool.status?.nodes?.some(({ state }) => state === 'Held');
    if (discards) {
      await consent(api, pool.metadata.name, 'discard');
    }
    const message = `pool ${pool.metadata.name} ${await act(api, pool)}${discards ? ', and discards what its nodes kept' : ''}`;
    // Afterwards, since it holds only for what the pool is then asked to do.
    if (pool === servers && options.acceptDowntime) {
      await consent(api, SERVER_POOL, 'downtime');
    }
    await recordRequest(action, message);
    requests.push({ pool: pool.metadata.name, action, message });
  }
  const few = servers && (servers.status?.machineCount ?? 0) < 3 && !servers.spec?.acceptDowntime;
  const needsDowntime = Boolean(few && act === restart && !options.acceptDowntime);
  report(options, { requests, needsDowntime }, () => {
    print(requests.map(({ message }) => message).join('\n'));
    if (needsDowntime) {
      print(
        'With fewer than three servers that interrupts the API, so they wait for "holdfast rollout resume master --accept-downtime".',
      );
    }
  });
  if (options.wait) {
    await follow(api, names ? [names].flat() : undefined, timeout);
  }
}

async function pause(api: Kubernetes, pool: Pool): Promise<string> {
  await changePool(api, pool.metadata.name, { paused: true });
  return 'is paused';
}

async function resumePool(api: Kubernetes, pool: Pool): Promise<string> {
  await resume(api, pool);
  return pool.status?.halt ? `is resumed, and tries ${pool.status.halt.config} again` : 'is resumed';
}

async function restart(api: Kubernetes, pool: Pool): Promise<string> {
  const restartedAt = new Date().toISOString();
  await changePool(api, pool.metadata.name, { restartedAt }, restartedAt);
  return `reboots node by node${pool.spec?.paused || pool.status?.halt ? ', once it is resumed' : ''}`;
}

async function undoChange(
  name: string | undefined,
  options: WaitOptions & LocalOptions & { local?: boolean },
): Promise<void> {
  if (options.local) {
    if (name !== undefined) {
      throw new BadInput('--local is about this node, and takes no pool');
    }
    await readState();
    const state = await readUpdateState();
    return changeThisNode(state, withoutFix(state), options);
  }
  const chosen = await poolsToUndo(await serverApi(), name);
  return request('undone', chosen, options, async (api, pool) => `goes back to ${await undo(api, pool)}`);
}

function isUnfinished({ status }: Pool): boolean {
  return status?.target !== status?.history?.[0];
}

/**
 * The named pool, or the one that is halted or under way; failing that, the only one with a past. A change for the whole
 * cluster is undone in all its pools. Those that have yet to take it would otherwise do so now, so they come first.
 */
async function poolsToUndo(api: Kubernetes, name: string | undefined): Promise<string[]> {
  const possible = (await listPools(api)).filter((pool) => earlierConfig(pool));
  const unfinished = possible.filter(isUnfinished);
  const [first, ...others] = name ? await listPools(api, name) : unfinished.length > 0 ? unfinished : possible;
  if (!first) {
    throw new Failure('no pool has an earlier config to go back to');
  }
  const sharing = await poolsSharingChange(api, first, name ? unfinished : possible);
  const namesOf = (pools: readonly Pool[]): string[] => pools.map(({ metadata }) => metadata.name);
  if (others.some((other) => !sharing.includes(other))) {
    throw new BadInput(`more than one pool could be meant: ${namesOf([first, ...others]).join(', ')}`, {
      fix: `Name it, as in "holdfast rollout undo ${first.metadata.name}".`,
    });
  }
  const isHalted = ({ status }: Pool): number => Number(status?.halt !== undefined);
  return namesOf([first, ...sharing].sort((one, other) => isHalted(one) - isHalted(other)));
}

async function showStatus(
  name: string | undefined,
  options: JsonOption & { watch?: boolean; timeout?: string },
): Promise<void> {
  const timeout = readTimeout(options.timeout);
  const api = await serverApi();
  if (options.watch && name) {
    await listPools(api, name);
  }
  const rollout = options.watch ? await follow(api, name ? [name] : undefined, timeout) : await readRollout(api, name);
  report(options, rollout, ({ pools }) => pools.forEach(printPool));
  for (const warning of rollout.warnings) {
    terminalProgress().warn(warning);
  }
  const failure = failureOf(rollout);
  if (failure) {
    throw failure;
  }
}

function printPool(pool: PoolReport, index: number): void {
  const { name, state, target, undone, updated, total, nodes } = pool;
  if (index > 0) {
    print();
  }
  const colour = state === 'Updated' ? 'green' : ['Halted', 'Invalid', 'Held'].includes(state) ? 'red' : 'yellow';
  const config = target ? ` at ${target}${undone ? ' (undone: its configs say otherwise)' : ''}` : '';
  const standing = pool.paused && state !== 'Paused' ? `${state} (paused)` : state;
  printStyled(colour, `Pool ${name}: ${standing}, ${updated} of ${total} nodes${config}`);
  if (nodes.length > 0) {
    const rows = nodes.map((node) => [
      node.name,
      node.state,
      `${node.config ?? 'none'}${node.fixedLocally ? ' + local fix' : ''}`,
      node.waitingFor,
    ]);
    printTable(['NODE', 'STATE', 'CONFIG', 'WAITING FOR'], rows);
  }
  for (const node of nodes) {
    for (const { path, problem } of node.drift) {
      printStyled('yellow', `Drift on ${node.name}: ${path} ${problem}`);
    }
    if (node.rebootRequired) {
      printStyled('yellow', `${node.name} asks for a reboot, in ${REBOOT_REQUIRED_FILE}`);
    }
  }
}

async function showDiff(options: JsonOption): Promise<void> {
  await readState();
  const { applied } = await readUpdateState();
  report(options, { drift: await showDrift(new Disk(), applied) }, ({ drift }) => {
    for (const { path, problem, diff } of drift) {
      printStyled('yellow', `${path} ${problem}`);
      printDiff(diff ? diff.split('\n') : [], '    ');
    }
    if (drift.length === 0) {
      print('No file has drifted.');
    }
  });
}
