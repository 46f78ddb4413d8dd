import { readFile } from 'node:fs/promises';
import { afterAll, beforeEach, expect, test } from 'vitest';
import { Kubernetes } from '../../src/base/clients/kubernetes.ts';
import type { Node } from '../../src/base/clients/kubernetes-types.ts';
import { tryCommand } from '../../src/base/command.ts';
import { MINUTE } from '../../src/base/time.ts';
import { holdfast } from '../support/cli.ts';
import { lab, tell } from '../support/scenario.ts';

const env = { HOLDFAST_LAB: lab.files.name };

beforeEach(({ onTestFailed, task }) => onTestFailed(async () => console.error(await lab.saveJournals(task.name))));
afterAll(() => lab.down());

test('npm start fetches a page from one worker by Service name on the other, and says how to go on', async () => {
  const { code, stdout, stderr } = await tryCommand(['npm', 'start'], { env, timeout: 4 * MINUTE });
  expect(code, stdout + stderr).toBe(0);
  expect(stderr).toContain('Running "holdfast join" on worker1, worker2');
  expect(stdout).toContain('Hello from worker1');
  expect(stdout).toMatch(/client +1\/1 +Running .* worker2/);
  expect(stdout).toContain('holdfast lab down');
});

test("the host's kubeconfig reaches the cluster on 127.0.0.1", async () => {
  const { clusters, users } = JSON.parse(await readFile(lab.files.kubeconfig, 'utf8'));
  const fields = { ...clusters[0].cluster, ...users[0].user };
  const pem = (name: string): string => Buffer.from(fields[`${name}-data`], 'base64').toString();
  const tls = { ca: pem('certificate-authority'), cert: pem('client-certificate'), key: pem('client-key') };
  expect(fields.server).toMatch(/^https:\/\/127\.0\.0\.1:\d+$/);
  const nodes = await new Kubernetes({ server: fields.server, credentials: async () => tls }).list<Node>(
    '/api/v1/nodes',
  );
  expect(nodes.map((node) => node.metadata.name)).toEqual(['server1', 'worker1', 'worker2']);
});

test("lab kubectl reads the host's files and standard input, and passes the exit code on", async () => {
  const kubectl = (args: string, input = '') => holdfast(['lab', 'kubectl', ...args.split(' ')], { env, input });
  const names = 'pod/web\nservice/web\npod/client\n';
  expect((await kubectl('get -f examples/web.yaml -o name')).stdout).toBe(names);
  expect((await kubectl('-n default get -f - -o name', await readFile('examples/web.yaml', 'utf8'))).stdout).toBe(
    names,
  );
  expect(await kubectl('get pod absent')).toMatchObject({ code: 1, stderr: expect.stringContaining('NotFound') });
});

tell('membership needs no api', () => import('./membership-needs-no-api.story.ts'));
