import { type Command, Option } from 'commander';
import { parse } from 'yaml';
import { BadInput } from '../../../base/errors.ts';
import { inputName, readInput } from '../../../base/input.ts';
import { destinationOf, writeOutput } from '../../../base/output-file.ts';
import { parseDuration } from '../../../base/time.ts';
import { examples, type JsonOption, print, report } from '../../../runtime/cli/output.ts';
import { type Access, issueAccess, parseAccess } from '../kubeconfig/access.ts';
import { defaultKubeconfig, mergeIntoFile } from '../kubeconfig/file.ts';
import { mergeKubeconfig } from '../kubeconfig/merge.ts';

interface Options extends JsonOption {
  readonly user?: string;
  readonly group?: string[];
  readonly ttl?: string;
  readonly server?: string;
  readonly from?: string;
  readonly merge?: string | true;
  readonly use?: boolean;
  readonly output?: string;
}

export function define(command: Command): void {
  const from = new Option('--from <file>', 'take the credentials that this command printed on a server');
  command
    .option('--user <name>', 'credentials for this user, who can do only what RBAC grants (default: an admin)')
    .option('--group <names...>', "the user's groups")
    .option('--ttl <duration>', 'how long they last (default: 24h for a user, 30d for an admin)')
    .option(
      '--server <url>',
      "the API's address, such as an outside balancer's (default: api.endpoint, api.virtualAddress, or this server)",
    )
    .addOption(
      new Option('-o, --output <file>', 'write them to a file that only its owner can read').conflicts('merge'),
    )
    .option('--merge [file]', 'add them to a kubeconfig (default: $KUBECONFIG or ~/.kube/config)')
    .option('--use', 'with --merge, make this the current context')
    .addOption(from.conflicts(['user', 'group', 'ttl', 'server']))
    .option('--json', 'print JSON')
    .addHelpText(
      'after',
      examples(
        'holdfast kubeconfig --output admin.kubeconfig',
        'holdfast kubeconfig --user intern --group developers --ttl 8h',
        'ssh server1 sudo holdfast kubeconfig | holdfast kubeconfig --from - --merge --use',
      ),
    )
    .action(run);
}

async function obtain({ from, user, group = [], ttl, server }: Options): Promise<Access> {
  if (from !== undefined) {
    return parseAccess(await readInput(from), inputName(from));
  }
  return issueAccess({ user, groups: group, server, lifetime: ttl === undefined ? undefined : parseDuration(ttl) });
}

/** Only the same user's credentials for the same cluster, with nothing added, may be replaced. */
async function isEarlierOutput(path: string, access: Access): Promise<boolean> {
  try {
    const text = await readInput(path);
    const earlier = parseAccess(text, path);
    const authority = 'certificate-authority-data';
    const isSame = earlier.cluster[authority] === access.cluster[authority] && earlier.userName === access.userName;
    return isSame && text.trim() === mergeKubeconfig('', path, earlier).text.trim();
  } catch {
    return false;
  }
}

async function run(options: Options): Promise<void> {
  if (options.use && options.merge === undefined) {
    throw new BadInput('--use goes with --merge');
  }
  const access = await obtain(options);
  if (options.merge === undefined) {
    const { text, context } = mergeKubeconfig('', 'the output', access);
    const destination = await destinationOf(options.output ?? '-', {
      what: "this user's kubeconfig for this cluster, as holdfast wrote it",
      isOwn: (path) => isEarlierOutput(path, access),
    });
    if (destination.kind === 'stdout') {
      report(options, parse(text), () => print(text.trimEnd()));
      return;
    }
    await writeOutput(destination, text);
    report(options, { file: destination.path, context, current: true }, () => print(`Wrote ${destination.path}.`));
    return;
  }
  const file = options.merge === true ? defaultKubeconfig() : options.merge;
  const { context, current } = await mergeIntoFile(file, access, options.use);
  report(options, { file, context, current }, () => {
    print(`${file} now has the context "${context}"${current ? ', and it is the current one' : ''}.`);
    if (!current) {
      print('Switch to it with "kubectl config use-context", or run this again with --use.');
    }
  });
}
