import { hostname } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { Header, Pax } from 'tar';
import { runCommand } from '../../base/command.ts';
import { messageOf } from '../../base/errors.ts';
import { listFolder, readIfExists } from '../../base/files.ts';
import { MiB } from '../../base/input.ts';
import { SECOND, withDeadline } from '../../base/time.ts';
import type { Skipped } from '../../model/finding.ts';
import { paths } from '../../model/paths.ts';
import { VERSION } from '../../model/version.ts';
import type { Survey } from '../../runtime/checks/doctor.ts';
import { configInForce } from '../../runtime/config/in-force.ts';
import { type NodeEvent, readEvents } from '../../runtime/events.ts';
import { callDaemon } from '../../runtime/routes/call-daemon.ts';
import { status } from '../../runtime/routes/common.ts';
import { BUNDLE_PREFIX } from '../explain/bundle-layout.ts';
import { knownSecrets, redact, redactDocument, redactStrings } from '../explain/redact.ts';
import { loadRegistries } from '../registries/files.ts';
import { diagnoseNode } from './live/isolated.ts';
import { listComponentLogs, readJournal, readTail } from './live/logs.ts';
import { surveyNode } from './live/survey.ts';

const ITEM_TIME = 30 * SECOND;
const LOG_BYTES = 4 * MiB;
const BLOCK = 512;

/** Only what is named here is read into a bundle. No key, kubeconfig, etcd data or workload's log is. */
const COMMANDS: Readonly<Record<string, readonly string[]>> = {
  kernel: ['uname', '-a'],
  units: ['systemctl', 'list-units', '--type=service', '--all', '--no-pager'],
  // Names only: a command line can hold anything.
  processes: ['ps', '-eo', 'pid,ppid,stat,pcpu,rss,etime,comm'],
  'disk-space': ['df', '--local', '--human-readable'],
  inodes: ['df', '--local', '--inodes'],
  addresses: ['ip', 'address'],
  routes: ['ip', 'route'],
  listeners: ['ss', '-lntup'],
};
const PLAIN_FILES = [
  '/etc/os-release',
  '/etc/resolv.conf',
  paths.hosts,
  '/proc/meminfo',
  '/proc/swaps',
  '/proc/cgroups',
];
const DOCUMENTS = [
  paths.config,
  `${paths.state}/node.json`,
  '/etc/rancher/k3s/config.yaml',
  '/etc/rancher/rke2/config.yaml',
];
const DOCUMENT_FOLDERS = [paths.configFolder, '/etc/kubernetes/manifests', paths.cniConfig];

type Item = readonly [name: string, read: (signal: AbortSignal) => Promise<string | undefined>];

/** Release 0.1 recorded the changed lines of a file that drifted, and any file may hold a secret. */
function withoutDiff(event: NodeEvent): NodeEvent {
  return event.action === 'drifted' ? { ...event, evidence: [] } : event;
}

async function listItems({ distribution, kubelet }: Survey, lookBack: number): Promise<Item[]> {
  const listed = await Promise.all(
    DOCUMENT_FOLDERS.map(async (folder) =>
      (await listFolder(folder).catch(() => []))
        .filter((name) => /\.(ya?ml|json|conf|conflist)$/.test(name))
        .map((name) => join(folder, name)),
    ),
  );
  const documents = [...DOCUMENTS, ...listed.flat(), ...(kubelet?.file ? [kubelet.file] : [])];
  const logs = await listComponentLogs(2).catch(() => []);
  const own: Item[] = [
    ['facts/status.json', async (signal) => JSON.stringify(await callDaemon(status, {}, { signal }), undefined, 2)],
    [
      'facts/events.jsonl',
      async () =>
        (await readEvents())
          .map(withoutDiff)
          .map((event) => JSON.stringify(event))
          .join('\n'),
    ],
  ];
  return [
    ['doctor.json', async (signal) => JSON.stringify({ format: 1, ...(await diagnoseNode(signal)) })],
    ['logs/journal.log', (signal) => readJournal(['--lines=100000'], lookBack, signal)],
    ...logs.map((path): Item => [`logs${path}`, () => readTail(path, LOG_BYTES)]),
    ...(distribution === 'holdfast' ? own : []),
    ...Object.entries(COMMANDS).map(
      ([name, argv]): Item => [`facts/${name}.txt`, (signal) => runCommand(argv, { signal })],
    ),
    ...PLAIN_FILES.map((path): Item => [`facts${path}`, () => readIfExists(path)]),
    ...documents.map(
      (path): Item => [`facts${path}`, () => readIfExists(path).then((text) => text && redactDocument(text))],
    ),
  ];
}

function tarOf(files: readonly (readonly [string, string | Buffer])[]): Buffer {
  const blocks = files.flatMap(([path, text]) => {
    const content = Buffer.from(text);
    const header = new Header({ path, mode: 0o600, size: content.length, mtime: new Date(), type: 'File' });
    const block = Buffer.alloc(BLOCK);
    const longName = header.encode(block) ? [new Pax({ path }).encode()] : [];
    return [...longName, block, content, Buffer.alloc(-content.length & (BLOCK - 1))];
  });
  return Buffer.concat([...blocks, Buffer.alloc(2 * BLOCK)]);
}

/** No program is known to log one, but a registry's answer may quote anything. */
async function registryPasswords(): Promise<string[]> {
  const config = await configInForce().catch(() => undefined);
  const registries = config ? [...loadRegistries(config).registries.values()] : [];
  // To remove a short one wherever it stands would spoil the logs, and give it away.
  return registries.flatMap(({ password = '' }) => (password.length >= 8 ? [password] : []));
}

export interface Bundle {
  readonly name: string;
  readonly archive: Buffer;
  readonly files: readonly string[];
  readonly skipped: readonly Skipped[];
}

/** Gathers a support archive in memory, so that nothing reaches the disk before its secrets are out. */
export async function collectBundle(lookBack: number): Promise<Bundle> {
  const name = `${BUNDLE_PREFIX}${hostname()}-${new Date().toISOString().replace(/[-:]|\.\d+/g, '')}`;
  const known = [...(await knownSecrets()), ...(await registryPasswords())];
  const items = await listItems(await surveyNode(), lookBack);
  const skipped: Skipped[] = [];
  const texts = await Promise.all(
    items.map(([path, read]) =>
      withDeadline({ what: 'it', timeout: ITEM_TIME }, read).catch((error: unknown) => {
        skipped.push({ what: path, reason: messageOf(error) });
        return undefined;
      }),
    ),
  );
  const files = items.flatMap(([path], index) => (texts[index] ? [[path, texts[index]] as const] : []));
  files.push(['facts/bundle.json', JSON.stringify({ format: 1, holdfast: VERSION, skipped }, undefined, 2)]);
  const clean = (path: string, text: string): string =>
    path === 'doctor.json' ? JSON.stringify(JSON.parse(text), redactStrings(known), 2) : redact(text, known);
  const tar = tarOf(files.map(([path, text]) => [`${name}/${path}`, clean(path, text)]));
  return { name, archive: await promisify(gzip)(tar), files: files.map(([path]) => path), skipped };
}
