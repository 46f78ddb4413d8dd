import { expect, test } from 'vitest';
import { eventually, useLab } from '../support/scenario.ts';
import { busyboxPod } from '../support/workload.ts';

const lab = useLab({ blank: 1 });
const host = lab.node('blank1');
// Nothing listens there, so whatever goes through it fails.
const PROXY = 'http://me:hunter2%40@127.0.0.1:5002';

test("a failed init's proxy gives way to the next one's, which containerd gets", async () => {
  const nowhere = `echo 'components: {path: /nowhere}' | HTTPS_PROXY=127.0.0.1:5001 holdfast init --config -`;
  expect((await host.attempt(nowhere)).stderr).toContain('/nowhere');
  expect(await host.run('cat /etc/holdfast/config.d/00-proxy-*')).toContain(':5001');
  await host.run(`rm /etc/holdfast/config.yaml; cat /etc/ssl/certs/ca-certificates.crt > /root/company.pem`);
  await host.run(`HTTPS_PROXY=${PROXY} NODE_EXTRA_CA_CERTS=/root/company.pem holdfast init`, { timeout: 120_000 });
  for (const unit of ['holdfast-containerd', 'holdfast-kube-apiserver']) {
    const environment = await host.run(`tr '\\0' '\\n' < /proc/$(systemctl show --value -p MainPID ${unit})/environ`);
    expect(environment.split('\n')).toContain(`HTTPS_PROXY=${PROXY}`);
  }
  expect(await host.run('cat /etc/holdfast/download-authorities.pem')).toContain('BEGIN CERTIFICATE');
});

test("the proxy's password is in no unit, log, status, bundle or file that others can read", async () => {
  const shown = await host.run(`systemctl show 'holdfast*'; systemctl cat 'holdfast*'; journalctl --no-pager
    holdfast status --json || true; holdfast events --json; holdfast bundle -o - | tar -xzO`);
  expect(shown).toContain('/containerd/environment');
  expect(shown.split('\n').filter((line) => line.includes('hunter2'))).toEqual([]);
  const holders =
    'grep -rlsI -D skip hunter2 /etc/holdfast /etc/systemd /var/lib/holdfast/programs /var/lib/holdfast/*.json';
  expect(await host.run(`${holders} | xargs stat -c '%a %U' | sort -u`)).toBe('600 root');
});

test('the API server reaches the kubelet past the proxy', async () => {
  await eventually(() => lab.apply(busyboxPod('talker', 'exec sleep 600')));
  expect(await eventually(() => lab.kubectl('exec talker -- echo works'))).toBe('works');
});

test('reset takes away what was kept', async () => {
  await host.run('holdfast reset --yes', { timeout: 120_000 });
  expect(await host.run('find /etc/holdfast -type f')).not.toMatch(/proxy|authorities/);
});
