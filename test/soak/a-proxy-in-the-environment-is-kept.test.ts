import { expect, test } from 'vitest';
import { eventually, useLab } from '../support/scenario.ts';
import { busyboxPod } from '../support/workload.ts';

const lab = useLab({ blank: 1 });
const host = lab.node('blank1');
// Nothing listens there, so whatever goes through it fails.
const PROXY = 'http://127.0.0.1:5002';

test("a failed init's proxy gives way to the next one's, which containerd gets", async () => {
  const nowhere = `echo 'components: {path: /nowhere}' | HTTPS_PROXY=127.0.0.1:5001 holdfast init --config -`;
  expect((await host.attempt(nowhere)).stderr).toContain('/nowhere');
  expect(await host.run('cat /etc/holdfast/config.d/00-proxy-*')).toContain(':5001');
  await host.run(`rm /etc/holdfast/config.yaml; cat /etc/ssl/certs/ca-certificates.crt > /root/company.pem`);
  await host.run(`HTTPS_PROXY=${PROXY} NODE_EXTRA_CA_CERTS=/root/company.pem holdfast init`, { timeout: 120_000 });
  expect(await host.run('systemctl show -p Environment holdfast-containerd')).toContain(`HTTPS_PROXY=${PROXY}`);
  expect(await host.run('cat /etc/holdfast/download-authorities.pem')).toContain('BEGIN CERTIFICATE');
});

test('the API server reaches the kubelet past the proxy', async () => {
  await eventually(() => lab.apply(busyboxPod('talker', 'exec sleep 600')));
  expect(await eventually(() => lab.kubectl('exec talker -- echo works'))).toBe('works');
});

test('reset takes away what was kept', async () => {
  await host.run('holdfast reset --yes', { timeout: 120_000 });
  expect(await host.run('find /etc/holdfast -type f')).not.toMatch(/proxy|authorities/);
});
