import { describe, expect, test } from 'vitest';
import type { Pod } from '../../src/base/clients/kubernetes-types.ts';
import { MINUTE, SECOND } from '../../src/base/time.ts';
import { pkiFiles } from '../../src/runtime/pki/files.ts';
import { expectCanaries, expectReadyNodes, expectRetired, plantCanaries } from '../support/canary.ts';
import { keysInEtcd, loggedRotationOn, problemsOf, statusOfToken } from '../support/keys.ts';
import { eventually, lab, useLab } from '../support/scenario.ts';
import { busyboxPod } from '../support/workload.ts';

const [server, worker] = [lab.node('server1'), lab.node('worker1')];
const BACKUP = '/root/before.tar.gz';

describe('on three servers', () => {
  useLab({ servers: 3, workers: 1 });
  const servers = [server, lab.node('server2'), lab.node('server3')];
  const tokenIn = (pod: string): Promise<string> =>
    lab.kubectl(`exec ${pod} -- cat /var/run/secrets/kubernetes.io/serviceaccount/token`);
  const legacyToken = async (): Promise<string> =>
    atob(await lab.kubectl('get secret legacy --output=jsonpath={.data.token}'));
  const statuses = (token: string): Promise<number[]> =>
    Promise.all(servers.map((each) => statusOfToken(server, each, token)));
  const containers = async (): Promise<unknown[]> =>
    (await lab.get<{ items: Pod[] }>('pods --all-namespaces')).items.flatMap(({ status }) =>
      status?.containerStatuses?.map(({ containerID }) => containerID),
    );
  const reaches = (wanted: object, timeout: number): Promise<void> =>
    eventually(async () => expect(await loggedRotationOn(server)).toMatchObject(wanted), { timeout, interval: SECOND });
  let made = '';

  test('both keys are replaced through a kill, and neither goes while anything still needs it', async () => {
    await plantCanaries(lab);
    const apiVersion = 'admissionregistration.k8s.io/v1';
    const secret = (name: string, rest: object): object => ({
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name },
      ...rest,
    });
    await lab.apply(
      busyboxPod('on-worker', 'sleep 1d', { nodeName: 'worker1' }),
      busyboxPod('on-server', 'sleep 1d', { nodeName: 'server2' }),
      secret('immutable', { immutable: true, stringData: { value: 'fixed' } }),
      secret('guarded', { stringData: { value: 'guarded' } }),
      secret('legacy', {
        type: 'kubernetes.io/service-account-token',
        metadata: { name: 'legacy', annotations: { 'kubernetes.io/service-account.name': 'default' } },
      }),
      {
        apiVersion,
        kind: 'ValidatingAdmissionPolicy',
        metadata: { name: 'guard' },
        spec: {
          matchConstraints: {
            resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['secrets'], operations: ['UPDATE'] }],
          },
          validations: [{ expression: "object.metadata.name != 'guarded'" }],
        },
      },
      {
        apiVersion,
        kind: 'ValidatingAdmissionPolicyBinding',
        metadata: { name: 'guard' },
        spec: { policyName: 'guard', validationActions: ['Deny'] },
      },
    );
    await lab.kubectl('wait --for=condition=Ready pods --all --all-namespaces --timeout=40s');
    made = await lab.kubectl('create token default');
    const old = [made, await legacyToken(), await tokenIn('on-worker'), await tokenIn('on-server')];
    const before = await containers();
    await server.run(`holdfast backup --output ${BACKUP}`);
    expect(await keysInEtcd(server)).toEqual(['key1']);

    const plan = await server.run('holdfast certs rotate service-account-key encryption-key --yes');
    console.log(plan);
    expect(plan).toContain('default/legacy');
    await reaches({ phase: 'issue' }, 2 * MINUTE);
    await Promise.all(servers.map((each) => each.run('systemctl kill --signal=KILL holdfast')));

    await reaches({ waitingFor: expect.stringContaining('pods to read their new tokens') }, 3 * MINUTE);
    const fresh = [await legacyToken(), await tokenIn('on-worker'), await tokenIn('on-server')];
    expect(fresh.filter((token) => old.includes(token))).toEqual([]);
    for (const token of [made, ...old.slice(2), ...fresh]) {
      expect(await statuses(token)).toEqual([200, 200, 200]);
    }

    await reaches({ phase: 'follow', waitingFor: expect.stringContaining('secrets default/guarded') }, 90 * SECOND);
    expect(await keysInEtcd(server)).toEqual([expect.stringMatching(/^key-/), 'key1']);
    await lab.kubectl('get secret guarded');
    await lab.kubectl('delete validatingadmissionpolicybinding guard');

    await reaches({ state: 'done' }, 2 * MINUTE);
    const [name, ...others] = await keysInEtcd(server);
    expect(others).toEqual([]);
    for (const each of servers) {
      expect(await each.run(`cut -d: -f1 ${pkiFiles.encryptionKey}`)).toBe(name);
    }
    for (const token of [...old, ...fresh]) {
      expect(await statuses(token)).toEqual(Array(3).fill(old.includes(token) ? 401 : 200));
    }
    await expectCanaries(lab);
    expect(await lab.kubectl('get secret immutable --output=jsonpath={.data.value}')).toBe(btoa('fixed'));
    expect(await containers()).toEqual(before);
  });

  test('a backup from before still restores, and the restore says that the old keys are live again', async () => {
    const said = await server.run(`holdfast restore ${BACKUP} --take-over --yes`);
    console.log(said);
    expect(said).toContain('Old keys are live again: service-account-key, encryption-key');
    await expectCanaries(lab);
    expect(await keysInEtcd(server)).toEqual(['key1']);
    expect(await statusOfToken(server, server, made)).toBe(200);
    expect((await problemsOf(server))['rotation-due']).toMatch(/the former server server2.*certs rotate all/);
    await expectRetired(lab.node('server2'), 'this server is of an older one');
    await eventually(async () => expect(await statusOfToken(server, server, await tokenIn('on-worker'))).toBe(200));
  });
});

describe('a backup from before a rotation of all keys', () => {
  useLab({ servers: 1, workers: 1, blank: 1 });
  const spare = lab.node('blank1');
  /** Only the client's half of a kubeconfig is on trial. */
  const opens = async (host: typeof spare, file: string): Promise<string> => {
    const api = `--server https://${await host.address()}:6443 --insecure-skip-tls-verify`;
    const { code, stderr } = await host.attempt(`kubectl --kubeconfig ${file} ${api} get --raw /api/v1/nodes`);
    return code === 0 ? 'opens' : stderr;
  };
  const runsAPod = async (name: string): Promise<void> => {
    await lab.apply(busyboxPod(name, 'echo ran; sleep 1d', { nodeName: 'worker1' }));
    await eventually(async () => expect(await lab.kubectl(`logs ${name}`)).toBe('ran'), { timeout: MINUTE });
  };

  test('restores on a server, which keeps the new authorities, so the worker follows', async () => {
    await plantCanaries(lab);
    await server.run(`cd /root; holdfast kubeconfig > kept; holdfast kubeconfig > stolen; holdfast backup --output ${BACKUP}
      holdfast kubeconfig revoke --file stolen`);
    await spare.run('base64 -d | tar -xC /root', {
      input: await server.run('tar -cC /root kept stolen before.tar.gz | base64'),
    });
    await server.run('holdfast certs rotate all --yes');
    await eventually(async () => expect((await loggedRotationOn(server)).state).toBe('done'), {
      timeout: 4 * MINUTE,
      interval: SECOND,
    });

    const said = await server.run(`holdfast restore ${BACKUP} --yes`);
    console.log(said);
    expect(said).toContain('the old stay dead');
    expect(said).toContain('Old keys are live again: service-account-key, encryption-key');
    expect(said).not.toContain('Former servers');
    await expectCanaries(lab);
    expect(await opens(server, '/root/kept')).toContain('logged in');
    await expectReadyNodes(lab, ['server1', 'worker1']);
    await runsAPod('first');
  });

  test("restores on a blank host, keeps what was revoked, and the worker follows on an operator's word", async () => {
    await expect(spare.run(`holdfast restore ${BACKUP}`)).rejects.toThrow('the cluster is still running');
    await server.run('systemctl stop holdfast');
    await expect(spare.run(`holdfast restore ${BACKUP}`)).rejects.toThrow(/still running: server1 \([\d.]+\)/);
    await lab.poweroff('server1');
    const said = await spare.run(`holdfast restore ${BACKUP} --yes`);
    console.log(said);
    lab.kubectlNode = 'blank1';
    expect(said).toContain('Old keys are live again: authorities, service-account-key, encryption-key');
    await expectCanaries(lab);
    expect(await opens(spare, '/root/kept')).toBe('opens');
    await eventually(async () => expect(await opens(spare, '/root/stolen')).toContain('was revoked'));
    expect((await problemsOf(spare))['rotation-due']).toContain('certs rotate all');

    const trusted = (node: typeof spare): Promise<string> => node.run(`cat ${pkiFiles.authority('cluster')}`);
    expect(await trusted(worker)).not.toBe(await trusted(spare));
    await worker.run(/holdfast certs trust .*/.exec(said)?.[0] ?? expect.fail('it names no command'));
    await runsAPod('second');
    await expectReadyNodes(lab, ['blank1', 'worker1']);
  });
});
