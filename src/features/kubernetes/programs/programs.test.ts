import { parse } from 'smol-toml';
import { expect, test } from 'vitest';
import { clusterSettingsOf } from '../../../model/config/schema.ts';
import type { Program, ProgramName } from '../../../model/program.ts';
import { parseConfig } from '../../../runtime/config/load.ts';
import { allPrograms, registerFeatures } from '../../../runtime/features.ts';
import type { Inputs } from '../../../runtime/programs/inputs.ts';
import type { Role } from '../../../runtime/state.ts';
import { balancer } from '../../balancer/feature.ts';
import { etcd } from '../../etcd/feature.ts';
import { kubernetes } from '../feature.ts';
import { withoutElection } from '../lone-server.ts';

registerFeatures([balancer, etcd, kubernetes]);

type Programs = Record<ProgramName, Program>;

async function programs({
  text = '',
  versions = {},
  role = 'server' as Role,
  kubeletSerial = '1',
  host = {},
  address = '192.0.2.1',
  cluster = {},
} = {}): Promise<Programs> {
  const config = await parseConfig(text, 'config.yaml');
  const inputs = {
    kubeletSerial,
    config,
    cluster: { id: '0123456789abcdef', ...clusterSettingsOf(config), ...cluster },
    node: { name: 'one', role, address, registered: true, etcd: { state: 'new', peers: ['one'] } },
    host: { canLowerOomScore: true, hasIptables: true, resolvConf: '/etc/resolv.conf', ...host },
    installed: {
      versions: { kubernetes: '1.34.3', etcd: '3.5.16', containerd: '1.7.24', ...versions },
      binary: (name: string) => `/store/${name}`,
      cniFolder: '/store/cni',
      images: { pause: 'pause:1' },
    },
  };
  return Object.fromEntries(
    (await allPrograms(inputs as Inputs)).map((program) => [program.name, program]),
  ) as Programs;
}

function changed(before: Record<string, Program>, after: Record<string, Program>): string[] {
  return Object.keys(after).filter((name) => JSON.stringify(after[name]) !== JSON.stringify(before[name]));
}

test('a worker runs no part of the control plane', async () => {
  expect(Object.keys(await programs({ role: 'worker' }))).toEqual(['balancer', 'containerd', 'kubelet', 'kube-proxy']);
});

test("a server runs kube-proxy by its config, and a worker by the servers' unless its own speaks", async () => {
  const runs = async (role: Role, text: string, kubeProxy: boolean) =>
    'kube-proxy' in (await programs({ role, text, cluster: { nodeSettings: { kubeProxy, scraped: false } } }));
  expect(await runs('server', 'kubeProxy: {enabled: false}', true)).toBe(false);
  expect(await runs('server', '', false)).toBe(true);
  expect(await runs('worker', '', false)).toBe(false);
  expect(await runs('worker', 'kubeProxy: {enabled: true}', false)).toBe(true);
  expect(await runs('worker', 'kubeProxy: {enabled: false}', true)).toBe(false);
});

test('scraping opens the metrics of four programs, and nothing else', async () => {
  const [closed, open] = [await programs(), await programs({ text: 'metrics: {controlPlane: true}' })];
  expect(changed(closed, open)).toEqual(['etcd', 'kube-controller-manager', 'kube-scheduler', 'kube-proxy']);
  expect(closed.etcd.command).toContain('--listen-metrics-urls=http://127.0.0.1:2381');
  expect(open.etcd.command).toContain('--listen-client-urls=https://127.0.0.1:2379');
});

test("a user's flag replaces holdfast's, and a list repeats it", async () => {
  const { etcd } = await programs({ text: 'programs: {etcd: {extraArgs: {--snapshot-count: 5, x: [a, b]}}}' });
  expect(etcd.command.filter((flag) => /^--(snapshot-count|x)=/.test(flag))).toEqual([
    '--snapshot-count=5',
    '--x=a',
    '--x=b',
  ]);
});

test('a change reaches only the programs that it concerns', async () => {
  const before = await programs();
  expect(changed(before, await programs({ text: 'programs: {kubelet: {config: {maxPods: 9}}}' }))).toEqual(['kubelet']);
  expect(changed(before, await programs({ text: 'registryMirrors: {a.example: http://b}' }))).toEqual(['containerd']);
  expect(changed(before, await programs({ kubeletSerial: '2' }))).toEqual(['kubelet']);
  expect(changed(before, await programs({ address: '192.0.2.2' }))).toEqual([
    'etcd',
    'kube-apiserver',
    'kubelet',
    'kube-proxy',
  ]);
});

test("a lone server's controller manager and scheduler hold no election, unless the user asks for one", async () => {
  const unelected = async (text: string) =>
    Object.values(await programs({ text }))
      .filter((program) => withoutElection(program).command.includes('--leader-elect=false'))
      .map(({ name }) => name);
  expect(await unelected('')).toEqual(['kube-controller-manager', 'kube-scheduler']);
  expect(await unelected('programs: {kube-scheduler: {extraArgs: {leader-elect: true}}}')).toEqual([
    'kube-controller-manager',
  ]);
});

test("the API server follows holdfast's encryption file, and a user's own only if told to", async () => {
  const flags = async (text: string) => (await programs({ text }))['kube-apiserver'].command.join(' ');
  expect(await flags('')).toContain('--encryption-provider-config-automatic-reload=true');
  expect(await flags('programs: {kube-apiserver: {extraArgs: {encryption-provider-config: /a}}}')).not.toContain(
    'reload',
  );
});

test("etcd's flags follow its version", async () => {
  const flags = async (etcd: string) => (await programs({ versions: { etcd } })).etcd.command.join(' ');
  expect(await flags('3.4.16')).not.toContain('corrupt');
  expect(await flags('3.5.16')).toContain('--experimental-initial-corrupt-check=true');
  expect(await flags('3.6.0')).not.toMatch(/--experimental|--snapshot-count/);
});

test('only etcd 3.4 is told that it may run on arm64', async () => {
  const environment = async (etcd: string, architecture: string) =>
    (await programs({ versions: { etcd }, host: { architecture } })).etcd.environment;
  expect(await environment('3.4.16', 'arm64')).toEqual({ ETCD_UNSUPPORTED_ARCH: 'arm64' });
  expect(await environment('3.4.16', 'amd64')).toEqual({});
  expect(await environment('3.5.0', 'arm64')).toEqual({});
});

test('the kubelet may run on cgroup v1, which from 1.35 on it refuses by default', async () => {
  const { files } = (await programs({ versions: { kubernetes: '1.35.0' } })).kubelet;
  const settings = JSON.parse(files['/var/lib/holdfast/programs/kubelet/config.json'] ?? '');
  expect(settings).toMatchObject({ failCgroupV1: false, cgroupDriver: 'systemd' });
});

test("the kubelet's unit asks for CPU accounting only on cgroup v1", async () => {
  expect((await programs({ host: { hasCgroupV2: false } })).kubelet.service).toHaveProperty('CPUAccounting');
  expect((await programs({ host: { hasCgroupV2: true } })).kubelet.service).not.toHaveProperty('CPUAccounting');
});

test('kube-proxy is told its mode, by what the host has', async () => {
  const mode = async (hasIptables: boolean) => {
    const { files } = (await programs({ host: { hasIptables } }))['kube-proxy'];
    return JSON.parse(files['/var/lib/holdfast/programs/kube-proxy/config.json'] ?? '').mode;
  };
  expect([await mode(true), await mode(false)]).toEqual(['iptables', 'nftables']);
});

test("containerd's config follows its version", async () => {
  const config = async (containerd: string) =>
    parse(Object.values((await programs({ versions: { containerd } })).containerd.files)[0] ?? '');
  expect(await config('1.6.20')).toMatchObject({
    version: 2,
    plugins: { 'io.containerd.grpc.v1.cri': { sandbox_image: 'pause:1' } },
  });
  expect(await config('2.1.4')).toMatchObject({
    version: 3,
    plugins: {
      'io.containerd.cri.v1.images': { pinned_images: { sandbox: 'pause:1' } },
      'io.containerd.cri.v1.runtime': { cni: { bin_dirs: ['/run/holdfast/cni-plugins'] } },
    },
  });
});

test("on containerd 2, settings under the CRI plugin's old name get a file in which they count", async () => {
  const config = async (settings: object) => {
    const text = `programs: {containerd: {config: ${JSON.stringify(settings)}}}`;
    return parse(
      Object.values((await programs({ text, versions: { containerd: '2.2.2' } })).containerd.files)[0] ?? '',
    );
  };
  const old = { 'io.containerd.grpc.v1.cri': { enable_cdi: true } };
  expect(await config({ plugins: old })).toMatchObject({
    version: 2,
    plugins: { 'io.containerd.grpc.v1.cri': { enable_cdi: true, cni: { bin_dir: '/run/holdfast/cni-plugins' } } },
  });
  expect((await config({ version: 2 })).plugins).toHaveProperty(['io.containerd.grpc.v1.cri', 'sandbox_image']);
  for (const settings of [{ version: 3, plugins: old }, { plugins: { ...old, 'io.containerd.cri.v1.images': {} } }]) {
    expect((await config(settings)).plugins).toHaveProperty(['io.containerd.cri.v1.images', 'pinned_images']);
  }
});

test('the API server reaches no kubelet through the proxy, and containerd may reach a registry by address through it', async () => {
  const all = await programs({ text: 'proxy: {http: "http://proxy:3128"}' });
  expect(all['kube-apiserver'].environment).toMatchObject({
    HTTPS_PROXY: 'http://proxy:3128',
    NO_PROXY: expect.stringContaining(',0.0.0.0/0'),
  });
  expect(all.containerd.environment?.NO_PROXY).not.toContain(',0.0.0.0/0');
});
