import type { Command } from 'commander';
import { hasStatus, type Kubernetes } from '../../../base/clients/kubernetes.ts';
import { Failure } from '../../../base/errors.ts';
import { retry } from '../../../base/retry.ts';
import { SECOND } from '../../../base/time.ts';
import { collections } from '../../../model/resources.ts';
import { examples, type JsonOption, print, report, terminalProgress } from '../../../runtime/cli/output.ts';
import { serverApi } from '../../../runtime/clients.ts';
import { nodesAtWork } from '../../../runtime/disruption.ts';
import type { Pool } from '../resources/pool.ts';
import { setCordon } from '../rollout/drain.ts';
import { viewOf } from '../rollout/machines.ts';
import { recordRequest } from '../rollout/operator.ts';
import { requireNode } from './named-node.ts';

interface Options extends JsonOption {
  readonly force?: boolean;
}

export function define(command: Command): void {
  command
    .argument('<node>', 'the node that may take pods again')
    .option('--force', 'even if a roll-out has cordoned it, or is at work on it')
    .option('--json', 'print JSON')
    .addHelpText('after', examples('holdfast uncordon worker1'))
    .action(uncordon);
}

async function uncordon(node: string, options: Options): Promise<void> {
  const api = await serverApi();
  // The write fails if the Node has changed since it was judged.
  const when = (error: unknown): boolean => hasStatus(error, 409);
  const changed = await retry({ timeout: 10 * SECOND, when }, () => lift(api, node, options));
  report(options, { node, changed }, () => print(changed ? `${node} is uncordoned.` : `${node} is not cordoned.`));
}

async function lift(api: Kubernetes, name: string, { force }: Options): Promise<boolean> {
  const node = await requireNode(api, name);
  const { cordon, ready } = viewOf(node);
  if (cordon === 'none') {
    return false;
  }
  // A roll-out that finds an operator's cordon relies on it, and sets none of its own.
  const isNeeded =
    cordon === 'ours' ||
    (await api.list<Pool>(collections.pools)).some(({ status }) => nodesAtWork(status).includes(name));
  if (isNeeded && !force) {
    const why =
      cordon === 'ours'
        ? `a roll-out has cordoned ${name}, and lifts that once the node is updated and healthy`
        : `a roll-out is at work on ${name}, and needs it cordoned`;
    throw new Failure(why, {
      fix: '"holdfast rollout status" says what it waits for. With --force, pods may land on a node that is about to reboot.',
    });
  }
  await setCordon(api, node, undefined);
  await recordRequest('uncordoned', `uncordoned ${name}${isNeeded ? ', overriding a roll-out' : ''}`);
  if (!ready) {
    terminalProgress().warn(`${name} is not Ready, and gets no pods until it is`);
  }
  return true;
}
