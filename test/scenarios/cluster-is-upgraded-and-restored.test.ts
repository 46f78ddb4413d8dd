import { expect, test } from 'vitest';
import {
  configMap,
  currentRevision,
  expectCanaries,
  expectReadyNodes,
  expectRetired,
  plantCanaries,
  valueOfConfigMap,
} from '../support/canary.ts';
import { killWhen, REBUILD_MOMENTS, reportedVersions, STATE } from '../support/lifecycle.ts';
import { eventually, useLab } from '../support/scenario.ts';
import { busyboxPod } from '../support/workload.ts';

const config = {
  backup: { keep: 0 },
  preflight: { ignore: ['etcd-version'] },
  // The oldest that are accepted.
  components: { versions: { kubernetes: '1.33.4', etcd: '3.4.16', containerd: '1.6' } },
};
const lab = useLab({ servers: 1, workers: 1, blank: 1, config, alsoFetch: [{ kubernetes: '1.34.3', etcd: '3.5' }] });
const [server, worker, spare] = [lab.node('server1'), lab.node('worker1'), lab.node('blank1')];
const FOLDER = `${STATE}/manifests`;
const UPGRADE = 'holdfast upgrade 1.34.3 etcd=3.5';
const RESTORE = 'holdfast restore /root/backup --passphrase-file /root/passphrase --yes';

const definition = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: 'birds.example.org' },
  spec: {
    group: 'example.org',
    scope: 'Namespaced',
    names: { kind: 'Bird', plural: 'birds' },
    versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }],
  },
};

async function manifestProblems(): Promise<string[]> {
  return JSON.parse((await server.attempt('holdfast manifests --json')).stdout).problems;
}

test('the manifests folder is applied, definitions first', async () => {
  await plantCanaries(lab);
  await lab.apply(configMap('theirs', 'by hand'));
  await server.write(
    `${FOLDER}/a-bird.yaml`,
    '\ufeffapiVersion: example.org/v1\r\nkind: Bird\r\nmetadata: {name: wren}\r\n',
  );
  await server.write(`${FOLDER}/z-definition.json`, JSON.stringify(definition));
  for (const name of ['kept', 'pruned', 'theirs']) {
    await server.write(`${FOLDER}/${name}.json`, JSON.stringify(configMap(name)));
  }
  await eventually(async () => {
    expect(await server.json('holdfast manifests --json')).toMatchObject({ applied: 5, problems: [] });
  });
  expect(await lab.kubectl('get birds --output=name')).toBe('bird.example.org/wren');
  expect(await valueOfConfigMap(lab, 'theirs')).toBe('theirs');
});

test('a broken file is named with its line, blocks no other and prunes nothing', async () => {
  await server.write(`${FOLDER}/kept.json`, 'kind: ConfigMap\n\tdata: {}\n');
  await server.write(`${FOLDER}/new.json`, JSON.stringify(configMap('new')));
  await server.run(`rm ${FOLDER}/{pruned,theirs}.json`);
  await eventually(async () => expect(await valueOfConfigMap(lab, 'pruned')).toBe(''));
  await eventually(async () => expect(await manifestProblems()).toEqual([expect.stringContaining('kept.json:2:')]));
  await eventually(async () => expect(await valueOfConfigMap(lab, 'new')).toBe('new'));
  for (const name of ['kept', 'theirs']) {
    expect(await valueOfConfigMap(lab, name)).toBe(name);
  }
});

test('a skipped minor version is refused, and a dry run only shows the plan', async () => {
  const skipping = await server.attempt('holdfast upgrade 1.35.0 --yes');
  expect(skipping).toMatchObject({ code: 1, stderr: expect.stringContaining('go to 1.34 first') });
  expect(await server.run(`${UPGRADE} --dry-run`)).toMatch(/server1 +etcd +3\.4\.16 +3\.5/);
  expect(await server.json('holdfast backup list --json')).toEqual({ backups: [] });
});

test('Kubernetes and etcd are upgraded with no command running, and no consent to downtime stays behind', async () => {
  await server.run(`${UPGRADE} --yes --no-wait`);
  await eventually(
    async () => expect(await reportedVersions(lab)).toEqual(Array(2).fill(expect.stringMatching(/^v1\.34\.3/))),
    { timeout: 120_000, interval: 2000 },
  );
  await lab.kubectl('wait --for=condition=Updated machineconfigpools --all --timeout=60s');
  expect(await lab.kubectl('get --raw /version')).toContain('v1.34.3');
  expect(await server.run('curl -s http://127.0.0.1:2381/metrics')).toContain('server_version="3.5');
  expect(await lab.kubectl('get machineconfigpool master --output=jsonpath={.spec}')).not.toContain('acceptDowntime');
  await expectCanaries(lab);
});

test('a backup that is killed leaves nothing that passes for one', async () => {
  await server.run(killWhen('holdfast backup', `compgen -G '${STATE}/backup-work/*' > /dev/null`));
  await server.run(killWhen('holdfast backup', `compgen -G '${STATE}/backups/.backup-*' > /dev/null`));
  expect(await server.json('holdfast backup list --json')).toMatchObject({ backups: [{ kind: 'upgrade' }] });
});

test('a damaged backup and a wrong passphrase are refused before anything is touched', async () => {
  const backup = 'echo open sesame | holdfast backup --passphrase-file - --output - | base64';
  await spare.write('/root/backup', Buffer.from(await server.run(`set -o pipefail; ${backup}`), 'base64'));
  await spare.write('/root/passphrase', 'open sesame\r\n');
  const wrong = await spare.attempt('echo barley | holdfast restore /root/backup --passphrase-file -');
  expect(wrong).toMatchObject({ code: 2, stderr: expect.stringContaining('the passphrase is wrong') });
  const damaged = await spare.attempt(
    'head -c -1 /root/backup | holdfast restore - --passphrase-file /root/passphrase',
  );
  expect(damaged).toMatchObject({ code: 2, stderr: expect.stringContaining('standard input is damaged') });
  expect(await spare.run('ls /var/lib')).not.toContain('holdfast');
});

test('a restore on a blank host survives kills, and revisions only rise', async () => {
  await lab.apply(configMap('after-the-backup'));
  const before = await currentRevision(lab);
  await lab.poweroff('server1');
  const unasked = await spare.attempt(RESTORE.replace(' --yes', ''));
  expect(unasked).toMatchObject({ code: 2, stderr: expect.stringContaining('No answer came from server1') });
  const { writingIdentity, editing, launched } = REBUILD_MOMENTS;
  for (const moment of [writingIdentity, editing, launched]) {
    await spare.run(killWhen(RESTORE, moment));
  }
  expect(await spare.json(`${RESTORE} --json`)).toMatchObject({ revisionBumped: true, formerServers: ['server1'] });

  lab.kubectlNode = 'blank1';
  await expectCanaries(lab);
  expect(await valueOfConfigMap(lab, 'after-the-backup')).toBe('');
  expect(await spare.run(`ls ${FOLDER}`)).toContain('a-bird.yaml');
  expect(await currentRevision(lab)).toBeGreaterThan(before + 1_000_000_000 - 10_000);
  const watch = `/api/v1/namespaces?watch=true&timeoutSeconds=2&resourceVersion=${before}`;
  expect(await lab.kubectl(['get', '--raw', watch])).toContain('too old resource version');
});

test('the worker follows the new server, and the old server stops when it comes back', async () => {
  await lab.poweron('server1');
  await lab.apply(busyboxPod('after', 'exec sleep 600', { nodeName: 'worker1' }));
  expect(await eventually(() => lab.kubectl('exec after -- echo works'), { timeout: 60_000 })).toBe('works');
  await expectRetired(server, 'this server is of an older one');
  await eventually(async () =>
    expect(await worker.json(`cat ${STATE}/balancer.json`)).toMatchObject({ servers: [{ name: 'blank1' }] }),
  );
  await expectReadyNodes(lab, ['blank1', 'worker1']);
});
