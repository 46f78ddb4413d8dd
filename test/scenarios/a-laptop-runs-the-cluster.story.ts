import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { paths } from '../../src/model/paths.ts';
import { eventsOf, untilHealthy } from '../support/faults.ts';
import { Laptop } from '../support/laptop.ts';
import { lab } from '../support/scenario.ts';

const laptop = new Laptop(lab.node('blank1'));
const server = lab.node('server1');
const servers = ['server1', 'server2', 'server3'].map((name) => lab.node(name));

beforeAll(async () => {
  // Nothing answers at this kubeconfig's address, as at a floating one that nobody holds.
  await laptop.setUp(
    await server.run('holdfast kubeconfig --user ada --group holdfast:admins --server https://127.0.0.9:6443'),
  );
});

test('an admin without root acts and fetches a backup, and the record says who it was', async () => {
  const { id } = await laptop.json<{ id: string }>('holdfast token create');
  await laptop.run(`holdfast --node server2 token revoke ${id}`);
  const { file } = await laptop.json<{ file: string }>('echo secret | holdfast backup -o . --passphrase-file -');
  expect(await laptop.run(`echo secret | holdfast backup verify ${file} --passphrase-file -`)).toContain('is whole');
  const requestedBy = `ada from ${await lab.node('blank1').address()}`;
  expect(await eventsOf(lab.node('server2'), '--component', 'token')).toContainEqual(
    expect.objectContaining({ message: `revoked the token ${id}`, requestedBy }),
  );
});

test('a user who is no admin, and a worker, are refused', async () => {
  await laptop.run('cat > reader', { input: await server.run('holdfast kubeconfig --user intern') });
  const reader = await laptop.attempt('holdfast --kubeconfig reader status');
  expect(reader).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('intern is not an admin') });
  const leaf = `${paths.pki}/daemon.pem`;
  const own = {
    clusters: [
      {
        name: 'c',
        cluster: { server: await server.address(), 'certificate-authority': `${paths.pki}/cluster-ca.crt` },
      },
    ],
    users: [{ name: 'u', user: { 'client-certificate': leaf, 'client-key': leaf } }],
    contexts: [{ name: 'c', context: { cluster: 'c', user: 'u' } }],
  };
  const worker = await lab
    .node('worker1')
    .attempt('holdfast --kubeconfig - --context c token create', { input: JSON.stringify(own) });
  expect(worker).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('is a node, not an admin') });
});

test('with no API server answering, a worker is still seen through a server', async () => {
  const signal = (name: string): Promise<unknown> =>
    Promise.all(servers.map((each) => each.run(`systemctl kill --signal=${name} holdfast-kube-apiserver`)));
  onTestFinished(async () => {
    await signal('CONT');
    await Promise.all(servers.map((each) => untilHealthy(each)));
  });
  // A credential that no daemon has met yet.
  await laptop.run('cat > fresh', { input: await server.run('holdfast kubeconfig') });
  await signal('STOP');
  expect(await laptop.json('holdfast --kubeconfig fresh --node worker1 status')).toMatchObject({ name: 'worker1' });
});
