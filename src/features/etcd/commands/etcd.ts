import type { Command } from 'commander';
import { Failure, messageOf } from '../../../base/errors.ts';
import { listFolder } from '../../../base/files.ts';
import { dataPlacesOf } from '../../../model/places.ts';
import { confirm, examples, type JsonOption, print, report, terminalProgress } from '../../../runtime/cli/output.ts';
import { configInForce } from '../../../runtime/config/in-force.ts';
import { currentUser } from '../../../runtime/events.ts';
import { Refusal } from '../../../runtime/routes/call.ts';
import { callDaemon } from '../../../runtime/routes/call-daemon.ts';
import { readState } from '../../../runtime/state.ts';
import { awaitReady } from '../../health/await-ready.ts';
import * as routes from '../routes.ts';

interface Options extends JsonOption {
  readonly yes?: boolean;
}

export function define(command: Command): void {
  command
    .command('rejoin')
    .description("set this server's etcd data aside, and take a fresh copy from the other servers")
    .option('-y, --yes', 'do not ask')
    .option('--json', 'print JSON')
    .addHelpText(
      'after',
      '\nRun it on a server whose data is lost, damaged or has diverged. It clears a CORRUPT alarm.\nIt refuses unless the other servers agree with each other and hold a quorum without this one.',
    )
    .addHelpText('after', examples('holdfast etcd rejoin'))
    .action(rejoin);
}

async function rejoin(options: Options): Promise<void> {
  const state = await readState('server');
  const { name } = state.node;
  const { etcd: folder } = dataPlacesOf(await configInForce());
  const ask = (checkOnly: boolean): Promise<unknown> =>
    callDaemon(routes.rejoin, { checkOnly, requestedBy: `${currentUser()} on ${name}` });
  await ask(true);
  await confirm(`Set the etcd data of ${name} aside, and copy that of the other servers?`, options);
  const progress = terminalProgress();
  progress.step(`Taking ${name} out of etcd, and in again`);
  await ask(false).catch((cause: unknown) => {
    const fix = 'Run this again. No data has been deleted.';
    throw cause instanceof Refusal ? cause : new Failure(`it did not finish: ${messageOf(cause)}`, { cause, fix });
  });
  await awaitReady(state, progress);
  const names = (await listFolder(folder)).filter((each) => each.startsWith('member.set-aside-'));
  report(options, { name, setAside: names.map((each) => `${folder}/${each}`) }, ({ setAside }) => {
    const kept = setAside.map((path) => `Earlier data is kept in ${path}; delete it when you no longer need it.`);
    print([`${name} has the other servers' data, and its vote again.`, ...kept].join('\n'));
  });
}
