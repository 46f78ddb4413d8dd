import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { type Command, Option } from 'commander';
import { BadInput, Failure, messageOf, tolerate } from '../../../base/errors.ts';
import { inputName } from '../../../base/input.ts';
import { withScratchFolder } from '../../../base/scratch.ts';
import { settingsOn } from '../../../model/config/backup.ts';
import { asker, deliver } from '../../../runtime/cli/asker.ts';
import { examples, type JsonOption, print, printTable, report, terminalProgress } from '../../../runtime/cli/output.ts';
import { configInForce } from '../../../runtime/config/in-force.ts';
import { currentUser } from '../../../runtime/events.ts';
import { clusterFile } from '../../../runtime/state.ts';
import { flawOf, openArchive, SNAPSHOT } from '../archive.ts';
import { daemonProblems } from '../ask-daemon.ts';
import { readDatabase } from '../database.ts';
import { readLedger } from '../ledger.ts';
import { readPassphrase } from '../passphrase.ts';
import { listBackups } from '../retention.ts';
import { inMiB } from '../room.ts';
import { SET_ASIDE, setAsideBytes } from '../set-aside.ts';
import { SCRATCH, takeBackup } from '../take.ts';

interface Options extends JsonOption {
  readonly output?: string;
  readonly passphraseFile?: string;
  readonly unencrypted?: boolean;
  readonly scheduled?: boolean;
}

export function define(command: Command): void {
  command
    .option('-o, --output <file>', 'a file, a folder or "-" (default: backup.folder of the config)')
    .option('--passphrase-file <file>', 'encrypt with the passphrase in this file')
    .option('--unencrypted', 'run backup.hook although the backup has no passphrase')
    .option('--json', 'print JSON')
    .addOption(new Option('--scheduled').hideHelp())
    .addHelpText(
      'after',
      examples(
        'holdfast backup',
        'holdfast backup --output /mnt/usb --passphrase-file /root/passphrase',
        'holdfast backup verify cluster.tar.gz',
      ),
    )
    .action(take);
  command
    .command('list')
    .description("show the backups in this server's folder")
    .option('--json', 'print JSON')
    .action((_, own: Command) => list(own.optsWithGlobals()));
  command
    .command('verify')
    .description('check a backup on any machine, and show what it holds')
    .argument('<file>', 'a backup, or "-"')
    .option('--passphrase-file <file>', 'the passphrase of an encrypted backup')
    .option('--json', 'print JSON')
    .action((file: string, _, own: Command) => verify(file, own.optsWithGlobals()));
}

async function take(options: Options): Promise<void> {
  const { backup } = await configInForce();
  const { output, passphraseFile = backup.passphraseFile, unencrypted = backup.unencrypted } = options;
  const result = await takeBackup({
    kind: options.scheduled ? 'scheduled' : 'manual',
    settings: { ...backup, passphraseFile, unencrypted },
    output,
    mayUseStandardOutput: !process.stdout.isTTY && !options.json,
    deliver: asker && deliver,
    requestedBy: options.scheduled ? 'holdfast' : currentUser(),
    progress: terminalProgress(),
    problems: daemonProblems,
  });
  if (result.file !== '-') {
    report(options, result, ({ file }) => print(file));
  }
}

async function list(options: JsonOption): Promise<void> {
  const cluster = await clusterFile.read().catch(() => undefined);
  const { folder } = settingsOn(cluster ?? {}, (await configInForce()).backup);
  const made = cluster ? (await readLedger(cluster)).made : [];
  const backups = await Promise.all(
    (await listBackups(folder)).map(async ({ name, ...facts }) => {
      const file = join(folder, name);
      const bytes = (await tolerate(stat(file), 'ENOENT'))?.size ?? 0;
      const ofThisCluster = facts.clusterId === undefined ? undefined : facts.clusterId === cluster?.id;
      return { file, ...facts, ofThisCluster, bytes, doubt: made.find((entry) => entry.file === file)?.doubt };
    }),
  );
  const aside = await setAsideBytes();
  report(options, { backups, setAsideBytes: aside || undefined }, () => {
    if (backups.length === 0) {
      print(`There are no backups in ${folder}.`);
    } else {
      printTable(
        ['TAKEN', 'KIND', 'CLUSTER', 'SIZE', 'FILE'],
        backups.map(({ takenAt, kind, doubt, clusterId, ofThisCluster, bytes, file }) => [
          takenAt,
          doubt ? `${kind}, doubtful` : kind,
          clusterId ? `${clusterId} (${ofThisCluster ? 'this' : 'another'})` : 'unknown',
          inMiB(bytes),
          file,
        ]),
      );
    }
    if (aside > 0) {
      print(`${SET_ASIDE} holds ${inMiB(aside)}, which holdfast never removes by itself.`);
    }
  });
}

async function verify(file: string, options: Options): Promise<void> {
  if (file === '-' && options.passphraseFile === '-') {
    throw new BadInput('only one of the backup and the passphrase can come from standard input');
  }
  const passphrase = options.passphraseFile === undefined ? undefined : await readPassphrase(options.passphraseFile);
  // Not /tmp, which is often held in memory.
  const record = await withScratchFolder(join(process.env.TMPDIR ?? '/var/tmp', SCRATCH), async (scratch) => {
    const opened = await openArchive(file, join(scratch, 'opened'), { passphrase });
    const flaw = await readDatabase(join(scratch, 'opened', SNAPSHOT)).then(
      (contents) => contents && flawOf(contents, opened.members),
      messageOf,
    );
    if (flaw) {
      throw new Failure(`${inputName(file)} is incomplete: ${flaw}`, {
        fix: 'Keep it, but prefer an earlier backup. See "holdfast validate" on a server, and take another.',
      });
    }
    return opened;
  });
  const { takenAt, takenOn, versions, cluster, doubt } = record;
  const nodes = record.members.map(({ name }) => name);
  const files = record.files?.map(({ path }) => path) ?? [];
  const about = { cluster: cluster.clusterName, clusterId: cluster.id, epoch: cluster.epoch };
  report(options, { file, ...about, takenAt, takenOn, versions, nodes, files, doubt }, () => {
    print(`${inputName(file)} ${doubt ? `can be restored, but is doubtful: ${doubt}` : 'is whole'}.`);
    print(`Cluster ${cluster.clusterName} (${cluster.id}), Kubernetes ${versions.kubernetes}, etcd ${versions.etcd}`);
    print(`Taken on ${takenOn} at ${takenAt}`);
    print(`Nodes: ${nodes.join(', ')}`);
    if (files.length > 0) {
      print(`Files: ${files.join(', ')}`);
    }
  });
}
