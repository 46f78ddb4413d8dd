import { chown, mkdir, open, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { tryCommand } from '../../base/command.ts';
import { Failure } from '../../base/errors.ts';
import { listFolder } from '../../base/files.ts';
import { DAY, MINUTE, parseDuration } from '../../base/time.ts';
import { type Job, setArguments } from './job.ts';

/** A chart can make Helm read a file, as by a $ref in its schema. So it runs as an id that systemd gives to nobody. */
const USER = 65521;

/**
 * A large repository's index takes Helm more memory than the daemon's unit may have. So it gets a scope of its own,
 * which ends with the daemon, and none of the daemon's shelter from the kernel's OOM killer.
 */
export const APART: readonly string[] = [
  ...['sh', '-c', 'echo 500 > /proc/self/oom_score_adj; exec "$@"', 'sh'],
  ...['systemd-run', '--scope', '--quiet', '--collect', '--description=Helm'],
  ...['BindsTo=holdfast.service', 'KillSignal=SIGKILL', 'MemoryMax=2G'].map((each) => `--property=${each}`),
];

export interface HelmSetting {
  /** What Helm's command line begins with. */
  readonly prefix: readonly string[];
  readonly program: string;
  /** Made for this run, and removed after it. Its parents must be open to all. */
  readonly folder: string;
  readonly kubeconfig: object;
  readonly authorities: readonly string[];
  readonly environment: Readonly<Record<string, string>>;
  readonly signal: AbortSignal;
}

export interface Helm {
  /** Gives the standard output, and fails with Helm's own words. */
  run(args: readonly string[], timeout?: number): Promise<string>;
  /** Writes files that only Helm's user may read. */
  write(files: Readonly<Record<string, string | Buffer>>): Promise<void>;
  readonly setting: HelmSetting;
}

export async function withHelm<T>(setting: HelmSetting, work: (helm: Helm) => Promise<T>): Promise<T> {
  const { folder, signal } = setting;
  const environment = {
    ...setting.environment,
    ...Object.fromEntries(['HOME', 'TMPDIR', 'HELM_REPOSITORY_CACHE'].map((name) => [name, folder])),
    ...Object.fromEntries(['CACHE', 'CONFIG', 'DATA'].map((kind) => [`HELM_${kind}_HOME`, folder])),
    HELM_REGISTRY_CONFIG: join(folder, 'registries.json'),
    KUBECONFIG: join(folder, 'kubeconfig'),
    SSL_CERT_FILE: join(folder, 'authorities.pem'),
  };
  // By its descriptor, since the store's folders may be closed to that user.
  const program = await open(setting.program, 'r');
  const dropping = [`--reuid=${USER}`, `--regid=${USER}`, '--clear-groups', '--no-new-privs'];
  const helm: Helm = {
    setting,
    async run(args, timeout = 5 * MINUTE) {
      const options = { cwd: folder, env: environment, descriptor: program.fd, timeout, signal };
      const { code, stdout, stderr } = await tryCommand(
        [...setting.prefix, 'setpriv', ...dropping, '/proc/self/fd/3', ...args],
        options,
      );
      if (code !== 0) {
        // "repo update" gives its reason on standard output, in an indented line.
        const reason = args[0] === 'repo' ? /^\t(.+)/m.exec(stdout)?.[1] : undefined;
        const said = reason ?? stderr.slice(Math.max(0, stderr.search(/^Error: /m))).replace(/^Error: /, '');
        throw new Failure(
          said.trim().replaceAll(`${folder}/`, '') || `helm ${args[0]} was killed; it may have 2 GiB of memory`,
        );
      }
      return stdout;
    },
    async write(files) {
      for (const [name, content] of Object.entries(files)) {
        await writeFile(join(folder, name), content, { mode: 0o600, flag: 'wx' });
        await chown(join(folder, name), USER, USER);
      }
    },
  };
  try {
    await makeOwnFolder(folder);
    await helm.write({ kubeconfig: JSON.stringify(setting.kubeconfig) });
    return await work(helm);
  } finally {
    await program.close();
    await rm(folder, { recursive: true, force: true });
  }
}

async function makeOwnFolder(path: string): Promise<void> {
  await mkdir(path, { mode: 0o700 });
  await chown(path, USER, USER);
}

/** Gives the archive's name in Helm's folder. Logins and addresses reach Helm in files. */
export async function fetchChart(helm: Helm, job: Job, chartContent: string): Promise<string> {
  const { source, spec, login } = job;
  const { folder, authorities } = helm.setting;
  if (source.kind === 'content') {
    const archive = Buffer.from(chartContent, 'base64');
    if (archive.subarray(0, 2).toString('hex') !== '1f8b') {
      throw new Failure('spec.chartContent is not the base64 of a .tgz, as "helm package" makes one');
    }
    await helm.write({ 'chartContent.tgz': archive });
    return './chartContent.tgz';
  }
  const auths = Object.fromEntries(Object.entries(job.registries).map(([host, auth]) => [host, { auth }]));
  const hasCertificate = login['tls.key'] !== undefined;
  const repository = {
    name: 'repo',
    url: source.kind === 'archive' ? new URL(source.url).origin : source.url,
    username: login.username,
    password: login.password,
    ...(hasCertificate && { certFile: join(folder, 'tls.crt'), keyFile: join(folder, 'tls.key') }),
    pass_credentials_all: spec.authPassCredentials,
    insecure_skip_tls_verify: spec.insecureSkipTLSVerify,
  };
  await helm.write({
    'authorities.pem': [...authorities, job.authorities].join('\n'),
    'registries.json': JSON.stringify({ auths }),
    'repositories.yaml': JSON.stringify({ repositories: source.kind === 'oci' ? [] : [repository] }),
    ...(hasCertificate && { 'tls.crt': login['tls.crt'] ?? '', 'tls.key': login['tls.key'] }),
  });
  if (source.kind === 'archive') {
    // Helm takes a login from a file only for a repository, so the archive is given one.
    const entries = { chart: [{ apiVersion: 'v2', name: 'chart', version: '0.0.0', urls: [source.url] }] };
    await helm.write({ 'repo-index.yaml': JSON.stringify({ apiVersion: 'v1', entries }) });
  } else if (source.kind === 'repository') {
    await helm.run(['repo', 'update']);
  }
  await makeOwnFolder(join(folder, 'pulled'));
  await helm.run([
    'pull',
    source.kind === 'oci' ? source.url : `repo/${source.kind === 'repository' ? source.chart : 'chart'}`,
    '--destination=pulled',
    ...(spec.version && source.kind !== 'archive' ? [`--version=${spec.version}`] : []),
    ...(hasCertificate ? ['--cert-file=tls.crt', '--key-file=tls.key'] : []),
    `--insecure-skip-tls-verify=${spec.insecureSkipTLSVerify}`,
    `--plain-http=${spec.plainHTTP}`,
  ]);
  return `./pulled/${(await listFolder(join(folder, 'pulled')))[0]}`;
}

/** Writes the values, and gives the arguments that name them. */
export async function placeValues(helm: Helm, { values, spec }: Job): Promise<string[]> {
  const { args, files } = setArguments(spec.set);
  await helm.write({ ...files, ...Object.fromEntries(values.map(({ file, text }) => [file, text])) });
  return [...values.map(({ file }) => `--values=${file}`), ...args];
}

/** Helm's own limit is for each hook, and a chart may have several. */
export function patienceFor(timeout: string): number {
  return Math.min(4 * parseDuration(timeout) + MINUTE, DAY);
}

export async function install(helm: Helm, job: Job, archive: string): Promise<void> {
  const { release, namespace, spec } = job;
  const args = [
    'upgrade',
    '--install',
    `--namespace=${namespace}`,
    `--create-namespace=${spec.createNamespace}`,
    `--take-ownership=${spec.takeOwnership}`,
    `--timeout=${spec.timeout}`,
    // With no values at all, Helm would keep the last ones.
    '--reset-values',
    // As Helm 3 does in k3s. Otherwise a field that kubectl or an autoscaler has set fails the upgrade.
    '--server-side=false',
    ...(await placeValues(helm, job)),
  ];
  await helm.run([...args, '--', release, archive], patienceFor(spec.timeout));
}
