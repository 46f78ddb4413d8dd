import { expect, test } from 'vitest';
import { findProgram, searchPath } from '../../src/base/command.ts';
import { expectCanaries, plantCanaries } from '../support/canary.ts';
import type { TestNode } from '../support/node.ts';
import { eventually, useLab } from '../support/scenario.ts';
import { CREDENTIALS, IDENTITIES, KEY, seaweedArguments } from '../support/seaweed.ts';

const lab = useLab({ blank: 2 });
const [server, spare] = [lab.node('blank1'), lab.node('blank2')];
const ADDRESS = 's3://backups/production';
const KEY_FILE = '/etc/holdfast/s3-credentials';
const VARIABLES = `AWS_ACCESS_KEY_ID=${KEY.accessKeyId} AWS_SECRET_ACCESS_KEY=${KEY.secretAccessKey}`;
let endpoint: string;

interface Status {
  readonly problems: { id: string; message: string }[];
  readonly backup: { last?: string; uploaded?: string };
}

async function statusOf(node: TestNode): Promise<Status> {
  return JSON.parse((await node.attempt('holdfast status --json')).stdout);
}

async function troubles(node: TestNode): Promise<Record<string, string>> {
  const own = (await statusOf(node)).problems.filter(({ id }) => id.startsWith('backup-'));
  return Object.fromEntries(own.map(({ id, message }) => [id, message]));
}

test('a wrong key shows in status, and the schedule goes on once it is mended', async () => {
  const weed = await lab.share((await findProgram('weed', searchPath())) ?? 'weed');
  const address = await spare.address();
  endpoint = `http://${address}:8333`;
  await spare.write('/var/store/identities.json', IDENTITIES);
  await spare.run(['systemd-run', '--working-directory=/var/store', weed, ...seaweedArguments(address, 8333)]);
  await server.write('/etc/holdfast/passphrase', 'correct horse', '600');
  await server.write('/root/wrong', CREDENTIALS.replace(KEY.secretAccessKey, 'not-the-secret'), '600');
  const configure = (every: string, credentialsFile: string): Promise<void> =>
    server.configure({
      backup: {
        every,
        passphraseFile: '/etc/holdfast/passphrase',
        s3: { address: ADDRESS, endpoint, credentialsFile },
      },
    });
  await configure('5s', '/root/wrong');
  await server.run('holdfast init');
  await plantCanaries(lab);
  const plantedAt = new Date().toISOString();
  const signed = `--aws-sigv4 aws:amz:us-east-1:s3 -u ${KEY.accessKeyId}:${KEY.secretAccessKey}`;
  await spare.run(
    `curl -fsS --noproxy '*' ${signed} -H x-amz-content-sha256:UNSIGNED-PAYLOAD -X PUT ${endpoint}/backups`,
  );
  await eventually(async () =>
    expect(await troubles(server)).toMatchObject({
      'backup-failing': expect.stringContaining('SignatureDoesNotMatch'),
      'backup-overdue': expect.stringContaining('none has arrived yet'),
      'backup-only-here': expect.any(String),
    }),
  );
  await eventually(async () => expect(((await statusOf(server)).backup.last ?? '') > plantedAt).toBe(true));
  console.log((await server.attempt('holdfast status')).stdout);

  await server.write(KEY_FILE, CREDENTIALS, '600');
  // No new backup is due, so it is the last one that goes.
  await configure('1h', KEY_FILE);
  await server.run('holdfast config reload');
  await eventually(async () => expect(await troubles(server)).toEqual({}));
  const { backup } = await statusOf(server);
  expect(backup.uploaded).toBe(backup.last);
  const told = await server.run('holdfast backup list; holdfast events | grep backup; holdfast config show');
  console.log(told.replace(/^(?!.*backup).*\n/gm, ''));
  expect(told).toContain(`Uploaded ${ADDRESS}/scheduled-blank1-`);
  expect(told).not.toMatch(/HOLDFASTTESTKEY|secret\+of|not-the-secret/);
});

test('a blank host restores with the address, the credentials and the passphrase, and uploads in its turn', async () => {
  // The scheduled one holds the config with the wrong key.
  await server.run('holdfast backup');
  await lab.poweroff('blank1');
  await spare.run('rm -f /etc/holdfast/config.d/* /etc/holdfast/config.yaml');
  const restore = `${VARIABLES} holdfast restore ${ADDRESS} --s3-endpoint ${endpoint} --passphrase-file - --yes 2>&1`;
  console.log(await spare.run(restore, { input: 'correct horse' }));
  lab.kubectlNode = 'blank2';
  await expectCanaries(lab);
  await spare.run('holdfast backup');
  const stored = await spare.run(`holdfast backup list --from ${ADDRESS}`);
  expect(stored).toContain('scheduled-blank1-');
  expect(stored).toContain('manual-blank2-');
});
