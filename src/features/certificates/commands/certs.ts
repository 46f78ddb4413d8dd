import type { Command } from 'commander';
import { MINUTE } from '../../../base/time.ts';
import { examples, type JsonOption, print, printTable, report } from '../../../runtime/cli/output.ts';
import { configInForce } from '../../../runtime/config/in-force.ts';
import { currentUser } from '../../../runtime/events.ts';
import { callDaemon } from '../../../runtime/routes/call-daemon.ts';
import { readState } from '../../../runtime/state.ts';
import { listCertificates, withUnusable } from '../inventory.ts';
import { surveyLeaves } from '../survey.ts';

export function define(command: Command): void {
  command.addHelpText('after', examples('holdfast certs list', 'holdfast certs renew'));
  command
    .command('list')
    .description('show when each certificate on this node expires')
    .option('--json', 'print JSON')
    .action(list);
  command
    .command('renew')
    .description("renew this node's certificates now, without waiting for half their life")
    .option('--json', 'print JSON')
    .action(async (options: JsonOption) => {
      await readState();
      await callDaemon({ path: '/v1/certificates/renew', body: { requestedBy: currentUser() }, timeout: MINUTE });
      await list(options);
    });
}

async function list(options: JsonOption): Promise<void> {
  const state = await readState();
  // The dates alone do not show a leaf that is another's. With the node's key damaged, the daemon says so below.
  const found = await surveyLeaves(state, await configInForce()).catch(() => undefined);
  const certificates = withUnusable(await listCertificates(), found?.unusable ?? new Map());
  const status = await callDaemon<{ certificateProblem?: string }>({ path: '/v1/status' }).catch(() => ({
    certificateProblem: 'the daemon is not running',
  }));
  const problem = status.certificateProblem;
  report(options, { certificates, problem }, () => {
    const rows = certificates.map(({ name, kind, expires = '-', state, note }) => [name, kind, expires, state, note]);
    printTable(['NAME', 'KIND', 'EXPIRES', 'STATE', 'NOTE'], rows);
    if (problem) {
      print(`\nRenewal is held up: ${problem}`);
    }
  });
  process.exitCode = certificates.some(({ state }) => state === 'fault') ? 1 : 0;
}
