// The manual's limits that only a running node can show, just below and far above.
import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { SECOND } from '../../src/base/time.ts';
import { chartState, helmObject, packChart, SHOWS_VALUES, writeManifest } from '../support/charts.ts';
import { eventually, useLab } from '../support/scenario.ts';

const lab = useLab({ servers: 1 });
const server = lab.node('server1');
const soon = <T>(check: () => Promise<T>): Promise<T> => eventually(check, { timeout: 60 * SECOND });

async function placeChart(name: string, kibibytes: number): Promise<number> {
  // Hex packs to a little over half its length.
  const ballast = randomBytes(kibibytes * 945).toString('hex');
  const archive = await packChart({ 'templates/values.yaml': SHOWS_VALUES, ballast });
  await writeManifest(
    server,
    `${name}.json`,
    helmObject('HelmChart', name, { chartContent: archive.toString('base64') }),
  );
  return archive.length / 1024;
}

test('a chart of about 500 KiB is installed, and one of 4 MiB is refused beside it', async () => {
  expect(await placeChart('fitting', 500)).toBeGreaterThan(490);
  await soon(async () => expect(await chartState(server, 'fitting')).toMatch(/^Deployed/));
  await placeChart('huge', 4096);
  await soon(async () =>
    expect((await server.attempt('holdfast manifests')).stdout).toMatch(/huge\.json.*(large|limit)/is),
  );
  expect(await chartState(server, 'fitting')).toMatch(/^Deployed/);
  await server.run('rm /var/lib/holdfast/manifests/huge.json');
});

test("a bundle takes the journal's last 100,000 lines", async () => {
  const roomy = '[Journal]\nRateLimitBurst=0\nRuntimeMaxUse=500M\nSystemMaxUse=500M\n';
  await server.write('/etc/systemd/journald.conf.d/zz-roomy.conf', roomy);
  await server.run('systemctl restart systemd-journald');
  const kept = async (first: number, last: number): Promise<number[]> => {
    await server.run(`seq -f 'counted %.0f' ${first} ${last} | systemd-cat -t counter`, { timeout: 90 * SECOND });
    await soon(() => server.run(`journalctl -t counter -n 1 | grep 'counted ${last}'`));
    const ends = await server.run(
      `holdfast bundle -o /root/${last}.tar.gz > /dev/null
      tar -xzOf /root/${last}.tar.gz --wildcards '*/logs/journal.log' | grep -oP '(?<=counted )\\d+' | sed -n '1p;$p'`,
      { timeout: 90 * SECOND },
    );
    return ends.trim().split('\n').map(Number);
  };
  expect(await kept(1, 95_000)).toEqual([1, 95_000]);
  const [oldest, newest] = await kept(95_001, 300_000);
  expect(newest).toBe(300_000);
  expect(oldest).toBeGreaterThan(200_000);
  expect(oldest).toBeLessThan(205_000);
});
