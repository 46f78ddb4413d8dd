// A user who is not root turns hosts without holdfast into a cluster, through real ssh and sshd.
import { beforeAll, expect, test } from 'vitest';
import { leftOn, outcomes, SshLaptop } from '../support/fleet.ts';
import { eventually, useLab } from '../support/scenario.ts';

const lab = useLab({ blank: 4 });
const laptop = new SshLaptop(lab);
const [first, second, third] = [lab.node('blank2'), lab.node('blank3'), lab.node('blank4')];

const TRAP = '$(touch /tmp/run) `touch /tmp/run` \'"; touch /tmp/run \\n';
const config = { clusterName: 'edge', programs: { kubelet: { config: { maxPods: 77 } } } };
const server = { ssh: 'root@blank2', role: 'server' };
const own = { node: { labels: { site: 'oslo' } }, programs: { kubelet: { environment: { NOTE: TRAP } } } };
const worker = { ssh: 'admin@blank3', role: 'worker', config: own };
const added = { ssh: 'admin@blank4', role: 'worker' };
const fleet = { hosts: [server, worker], config };

beforeAll(async () => {
  await laptop.setUp(['blank2', 'blank3', 'blank4']);
  await second.run(`
    usermod --shell /usr/bin/fish admin
    echo 'printf "Welcome {"; echo "error: no mail" >&2' >> /etc/fish/config.fish`);
  await third.run(`
    usermod --shell /usr/bin/zsh --password "$(openssl passwd -6 'open sesame')" admin
    echo 'admin ALL=(ALL) ALL' > /etc/sudoers.d/admin`);
  await laptop.write('password', 'open sesame\n');
});

test('one host that fails preflight keeps every host as it was', async () => {
  const before = await Promise.all([first, second].map(leftOn));
  await second.run('systemd-run --unit=squatter busybox httpd -f -p 10250');
  const { code, stderr } = await laptop.apply(fleet).finally(() => second.run('systemctl stop squatter'));
  expect(stderr).toMatch(/fleet\.yaml:4:5: admin@blank3: ports: port 10250/);
  expect(code).toBe(1);
  expect(await Promise.all([first, second].map(leftOn))).toEqual(before);
});

test('an unknown key, a missing or wrong password, and two lines for one host are refused', async () => {
  const unknown = await laptop.apply({ hosts: [server, { ssh: 'root@127.0.0.1', role: 'worker' }, added] });
  expect(unknown.stderr).toMatch(/root@127.0.0.1: .*Connection refused/);
  expect(unknown.stderr).toMatch(/admin@blank4: sudo: a password is required\n.*--sudo-password-file/);
  const stranger = await laptop.apply(
    { hosts: [{ ssh: `root@${await first.address()}`, role: 'server' }] },
    '--ssh-config $(echo UserKnownHostsFile /dev/null > other; echo other)',
  );
  expect(stranger.stderr).toContain('Host key verification failed');
  const wrong = await laptop.apply({ hosts: [server, added] }, '--sudo-password-file - <<< wrong');
  expect(wrong.stderr).toContain('admin@blank4: sudo did not take the password');
  const twice = await laptop.apply({ hosts: [server, { ssh: `admin@${await first.address()}`, role: 'worker' }] });
  expect(twice.stderr).toContain('it is the same host as root@blank2, at fleet.yaml:2:5');
  expect([unknown, stranger, wrong, twice].map(({ code }) => code)).toEqual([1, 1, 1, 1]);
});

test('a run makes the cluster, its ClusterConfig and a kubeconfig, and shows no token', async () => {
  const watch = "while sleep 0.5; do cat /proc/[0-9]*/cmdline; done 2>/dev/null | tr '\\0' '\\n' > /tmp/commands";
  const watched = [lab.node('blank1'), first, second];
  await Promise.all(watched.map((node) => node.run(['systemd-run', '--unit=watch', 'sh', '-c', watch])));
  const { code, result, stderr, stdout } = await laptop.apply(fleet);
  expect(outcomes(result)).toEqual(['blank2 init done', 'blank3 join done']);
  expect(code).toBe(0);
  expect(stderr).toContain('admin@blank3: Joining edge as the worker blank3');
  expect(`${stdout}${stderr}`).not.toMatch(/hf1\.|Welcome|no mail/);
  for (const node of watched) {
    const seen = await node.run('systemctl stop watch; sort -u /tmp/commands; journalctl --identifier=sudo');
    expect(seen).toContain('holdfast-fleet-script');
    expect(seen).not.toMatch(/hf1\.|touch \/tmp\/run/);
    expect(await node.run('ls -d /tmp/run /var/lib/holdfast-fleet.* /tmp/holdfast-fleet-* 2>/dev/null || :')).toBe('');
  }
  expect(await first.run('holdfast token list')).toMatch(/^ID.*\n\w+ +worker +revoked .*$/);

  expect(await laptop.run('stat -c %a fleet.kubeconfig')).toBe('600');
  expect(await laptop.kubectl('auth whoami')).toContain('alice');
  expect(await laptop.kubectl('get nodes -l site=oslo -o name')).toBe('node/blank3');
  expect(await laptop.kubectl('get nodes -o jsonpath={..capacity.pods}')).toBe('77 77');
  expect(JSON.parse(await laptop.kubectl('get clusterconfig cluster -o jsonpath={.spec}'))).toEqual({
    programs: config.programs,
  });
  expect(await first.run('cat /etc/holdfast/config.d/*')).not.toContain('maxPods');
  expect(await second.run('cat /etc/holdfast/config.d/*')).not.toContain('maxPods');
});

test('a second run changes nothing', async () => {
  const marks = `stat -c '%n %y' /etc/holdfast/config.d/*; systemctl show -p MainPID 'holdfast*' | sort`;
  const look = (): Promise<string[]> =>
    Promise.all([
      first.run(`${marks}; holdfast token list`),
      second.run(marks),
      laptop.run("stat -c '%y %z' fleet.kubeconfig"),
      laptop.kubectl('get clusterconfig cluster -o jsonpath={.metadata.generation}'),
    ]);
  // A new daemon makes this unit by itself, a few seconds after its start.
  await eventually(() => second.run('systemctl is-active holdfast-pods'));
  const before = await look();
  const { code, result } = await laptop.apply(fleet);
  expect(outcomes(result)).toEqual(['blank2 none unchanged', 'blank3 none unchanged']);
  expect([code, result?.clusterConfig]).toEqual([0, 'unchanged']);
  expect(await look()).toEqual(before);
});

test('a file that leaves out keys of the ClusterConfig drops none unasked', async () => {
  const { code, stderr } = await laptop.apply({ ...fleet, config: { clusterName: config.clusterName } });
  expect(stderr).toContain('leaves out: programs.kubelet.config.maxPods.');
  expect(code).toBe(2);
  expect(await laptop.kubectl('get clusterconfig cluster -o jsonpath={..maxPods}')).toBe('77');
});

test('a new line adds a node, a removed one is only reported, and a revoked kubeconfig is replaced', async () => {
  const changed = { hosts: [server, added], config };
  const before = await leftOn(third);
  const dry = await laptop.apply(changed, '--sudo-password-file password --dry-run');
  expect(outcomes(dry.result)).toEqual(['blank2 none unchanged', 'blank4 join planned']);
  expect(await leftOn(third)).toBe(before);

  // This run must also replace the kubeconfig, which the lines below use.
  await first.run('holdfast kubeconfig revoke --file -', { input: await laptop.run('cat fleet.kubeconfig') });
  const { code, result } = await laptop.apply(changed, '--sudo-password-file password');
  expect(outcomes(result)).toEqual(['blank2 none unchanged', 'blank4 join done']);
  expect([code, result?.unlisted.map(({ name }) => name)]).toEqual([0, ['blank3']]);
  expect(await laptop.kubectl('get nodes -o jsonpath={..capacity.pods}')).toBe('77 77 77');
});

test('a changed role is refused', async () => {
  const { code, stderr } = await laptop.apply({ hosts: [server, { ...worker, role: 'server' }], config });
  expect(stderr).toContain('admin@blank3: it is a worker, and the file makes it a server');
  expect(code).toBe(1);
});
