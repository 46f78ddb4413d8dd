import { expect, test } from 'vitest';
import { BUSYBOX_IMAGE } from '../../src/features/components/sources/conda.ts';
import type { CheckResult } from '../../src/features/preflight/preflight.ts';
import type { TestNode } from '../support/node.ts';
import { eventually, useLab } from '../support/scenario.ts';
import { busyboxPod } from '../support/workload.ts';

const lab = useLab({ blank: 2 });
const server = lab.node('blank1');
const worker = lab.node('blank2');
const before = new Map<TestNode, string[]>();
let token = '';

/** Everything about a node that holdfast could have changed, a line each. Left out: systemd's records, and what shows through from the host. */
const SNAPSHOT = `
  find /etc /root /opt /usr/local /usr/libexec /var /run /tmp /srv -xdev \\
    \\( -path '/run/systemd/*' -not -path '/run/systemd/system*' -o -path /run/log -o -path /var/log/journal \\
       -o -path '/root/*' -not -path '/root/.kube*' -o -path /run/mount -o -path /opt/holdfast -o -path '/usr/local/*/*' -not -path '/usr/local/bin/*' \\) -prune \\
    -o -printf 'file %p %y %m %l\\n'
  find /etc/hosts /etc/kubernetes /etc/holdfast -type f -exec md5sum {} + 2>&1 || true
  findmnt --raw --noheadings --output TARGET | sed 's/^/mount /'
  find /sys/fs/cgroup -type d \\( -name '*kubepods*' -o -name 'holdfast*' \\)
  systemctl list-units --all --plain --no-legend --type=service,slice,scope --state=active,failed | cut -d' ' -f1
  ps -eo stat=,comm= | awk '$1 !~ /Z/ && $2 !~ /^(ps|awk|bash|sort|sh)$/ { print "process", $2 }'
  ip -brief link; ip route; nft --stateless list ruleset 2>&1
  sysctl net.ipv4.ip_forward net.ipv4.conf.all net.bridge vm.overcommit_memory kernel.panic fs.inotify`;

async function snapshot(node: TestNode): Promise<string[]> {
  return (await node.run(SNAPSHOT)).split('\n');
}

async function expectAsBefore(node: TestNode): Promise<void> {
  const [then, now] = [new Set(before.get(node)), new Set(await snapshot(node))];
  const added = [...now].filter((line) => !then.has(line));
  expect({ added, missing: [...then].filter((line) => !now.has(line)) }).toEqual({ added: [], missing: [] });
}

function problemsIn(stdout: string): Record<string, string> {
  const { checks } = JSON.parse(stdout) as { checks: CheckResult[] };
  const failed = checks.filter(({ status }) => status === 'failed');
  return Object.fromEntries(failed.map(({ name, problems }) => [name, problems.map(({ message }) => message).join()]));
}

test('preflight names every fault at once, and init refuses with nothing changed', async () => {
  await server.run(`
    systemd-run --quiet --unit=squatter node -e 'net.createServer().listen(6443)'
    cp /bin/sleep /tmp/kubelet; systemd-run --quiet --unit=other-kubelet /tmp/kubelet 600
    ip route add 10.244.7.0/24 dev eth0`);
  await eventually(() => server.run('ss -ltn | grep :6443'));
  const { code, stdout } = await server.attempt('holdfast preflight --json');
  expect(code).toBe(1);
  expect(problemsIn(stdout)).toEqual({
    ports: expect.stringMatching(/6443.*node \(pid \d+, squatter.service\)/),
    'foreign-kubelet': expect.stringContaining('other-kubelet.service'),
    routes: expect.stringContaining('10.244.7.0/24 on eth0'),
  });
  expect((await server.attempt('holdfast init')).stderr).toMatch(/3 problems.*disable --now squatter.service/s);
  await server.run(`
    test ! -e /var/lib/holdfast
    holdfast preflight --ignore ports,routes --ignore foreign-kubelet
    systemctl stop squatter other-kubelet; ip route del 10.244.7.0/24`);
});

test("init succeeds among a stray kubelet's empty folders and other people's files, with /usr read-only", async () => {
  await server.run(`
    mkdir -p /var/lib/kubelet/{pods,plugins} /etc/kubernetes/manifests
    echo '{"tenant": "ours"}' > /etc/kubernetes/cloud-config.json
    iptables -N MINE; iptables -A INPUT -j MINE
    mount --rbind /usr /usr; mount -o remount,bind,ro /usr`);
  before.set(server, await snapshot(server));
  await server.run('holdfast init');
  await server.run('holdfast preflight; ! touch /usr/local/bin/probe');
  token = await server.run('holdfast token create');
});

test('preflight for a join names the port that a firewall blocks', async () => {
  await worker.run(
    "nft 'add table ip wall; add chain ip wall out { type filter hook output priority 0; }; add rule ip wall out tcp dport 6443 reject with icmp type host-prohibited'",
  );
  const { stdout } = await worker.attempt(['holdfast', 'preflight', '--json', '--token', token]);
  expect(problemsIn(stdout)).toEqual({
    'server-ports': expect.stringMatching(/^port 6443\/tcp .* cannot be reached/),
  });
  await worker.run('nft delete table ip wall');
});

test("a worker with an earlier cluster's CNI file joins, and runs a pod with a volume and a host port", async () => {
  await worker.run(
    'mkdir -p /var/data/shop /var/lib/kubelet; touch /var/data/shop/{orders,closed} /var/lib/kubelet/config.json',
  );
  await worker.run(`
    cd /proc/sys/fs/inotify; echo 128 > max_user_instances; echo 2000000 > max_user_watches
    mkdir -p /etc/cni/net.d
    echo '{"cniVersion": "0.3.1", "name": "cilium", "plugins": [{"type": "cilium-cni"}]}' > /etc/cni/net.d/05-cilium.conflist`);
  before.set(worker, await snapshot(worker));
  await worker.run(['holdfast', 'join', token]);
  const script = 'trap "echo cleanly > /data/closed; exit" TERM; echo 42 > /data/orders; sleep 600 & wait';
  const container = {
    name: 'shop',
    image: BUSYBOX_IMAGE,
    command: ['sh', '-c', script],
    ports: [{ containerPort: 80, hostPort: 8080 }],
    // A subPath is a bind mount inside the kubelet's folder, from the same disk.
    volumeMounts: [{ name: 'data', mountPath: '/data', subPath: 'shop' }],
  };
  const volumes = [{ name: 'data', hostPath: { path: '/var/data' } }];
  await eventually(() =>
    lab.apply(busyboxPod('shop', script, { nodeName: 'blank2', containers: [container], volumes })),
  );
  await eventually(() => worker.run('grep 42 /var/data/shop/orders'));
});

test('a low inotify limit is raised, and a high one is left', async () => {
  expect(await worker.run('cat /proc/sys/fs/inotify/max_user_{instances,watches}')).toBe('8192\n2000000');
});

test('reset shows its list first, and removes nothing without a yes', async () => {
  const { code, stdout } = await worker.attempt('holdfast reset');
  expect(code).toBe(2);
  for (const item of ['Node blank2', 'holdfast-kubelet.service', 'volume-subpaths', 'holdfast0', 'KUBE-SERVICES']) {
    expect(stdout).toContain(item);
  }
  expect(stdout).not.toContain('kubelet/config.json');
  await worker.run('systemctl is-active holdfast-kubelet');
});

test('a reset that is killed, and then stopped by a busy volume, loses no data and can be finished', async () => {
  await worker.run(
    'systemd-run --quiet --unit=reader --working-directory="$(findmnt -rno TARGET | grep volume-subpaths)" sleep 600',
  );
  for (const step of ['Leave the cluster', 'Stop and remove units', "End the pods' processes"]) {
    await worker.run([
      'bash',
      '-c',
      'coproc { exec holdfast reset --yes 2>&1 >/dev/null; }; pid=$COPROC_PID; grep -qm1 "$0" <&$COPROC && kill -9 $pid',
      step,
    ]);
  }
  expect((await worker.attempt('holdfast reset --yes')).stderr).toMatch(
    /cannot unmount .*volume-subpaths.*no file was deleted/s,
  );
  expect((await worker.attempt(['holdfast', 'join', token])).stderr).toContain('cut short');
  await worker.run('systemctl stop reader; holdfast reset --yes');
  expect(await worker.run('cat /var/data/shop/{orders,closed}')).toBe('42\ncleanly');
  expect(await lab.kubectl('get nodes --output=name')).toBe('node/blank1');
  await expectAsBefore(worker);
});

test('of two resets at once one does the work, and the server is as it was', async () => {
  // The cache is from this test's own kubectl.
  await server.run('rm -rf /root/.kube/cache');
  const results = await Promise.all([server.attempt('holdfast reset --yes'), server.attempt('holdfast reset --yes')]);
  const outputs = results.map(({ stdout, stderr }) => stdout + stderr);
  expect(outputs).toEqual(
    expect.arrayContaining([expect.stringContaining('This host is reset'), expect.stringContaining('is under way')]),
  );
  // On a slow machine, a scheduled backup is listed too.
  expect(outputs.join()).toMatch(
    /keys and data of the cluster remain.*\n(.*\/scheduled-.*\n)?.*backups\/manual-blank1/,
  );
  await server.run('holdfast backup verify /var/lib/holdfast/backups/manual-*; holdfast reset --purge --yes');
  await server.run('rmdir /var/lib/holdfast/backups /var/lib/holdfast');
  await expectAsBefore(server);
  expect(await server.run('cat /etc/kubernetes/cloud-config.json')).toContain('ours');
  expect(await server.run('holdfast reset --yes')).toContain('nothing to remove');
});

test("with moved data, a disk of its own and a broken config, the operator's files and the only copy stay", async () => {
  await worker.run(`
    mkdir -p /var/ssd /var/big/kubelet/checkpoints; mount -t tmpfs disk /var/ssd
    echo mine > /var/big/kubelet/checkpoints/older`);
  await worker.configure({
    backup: { folder: '/var/lib/holdfast/snapshots' },
    programs: {
      etcd: { extraArgs: { 'data-dir': '/var/ssd' } },
      kubelet: { extraArgs: { 'root-dir': '/var/big/kubelet' } },
      containerd: { config: { root: '/var/big/containerd' } },
    },
  });
  await worker.run('holdfast init; holdfast backup');
  await eventually(() => worker.run('findmnt -rno TARGET | grep /var/big/kubelet/pods/'));
  const mine = ['/var/ssd/notes', '/var/lib/holdfast/storage/f', '/var/lib/holdfast/pki/oidc-ca.crt'];
  await worker.run(`
    mkdir -p /var/lib/holdfast/{storage,manifests}; touch ${mine.join(' ')}
    echo '# mine' > /var/lib/holdfast/manifests/app.yaml
    systemctl stop holdfast
    echo 'programs: [unclosed' > /etc/holdfast/config.yaml
    : > /var/lib/holdfast/machine-config.json
    mount -o bind,ro /var/lib/holdfast/snapshots /var/lib/holdfast/snapshots`);

  const { code, stdout, stderr } = await worker.attempt('holdfast reset --yes');
  expect({ code, stderr }).toEqual({ code: 0, stderr: expect.stringContaining('set aside instead') });
  expect(stdout).toContain('/var/big/containerd/io.containerd');
  await worker.run(`
    ls ${mine.join(' ')} /var/lib/holdfast/snapshots/manual-*
    cd /var/lib/holdfast/set-aside
    ls before-reset-*/etcd/member/snap/db before-reset-*/pki/encryption.key manifests-*/app.yaml`);
  expect(await worker.run('findmnt -rno TARGET')).not.toContain('/var/big');
  expect(await worker.run('find /var/big -type f')).toBe('/var/big/kubelet/checkpoints/older');
  expect(await worker.run('ls /var/lib/holdfast')).toBe('pki\nset-aside\nsnapshots\nstorage');

  await worker.run('holdfast reset --purge --yes; ls /var/lib/holdfast/set-aside/manifests-*/app.yaml');
  expect(await worker.run('ls /var/ssd')).toBe('notes');
});
