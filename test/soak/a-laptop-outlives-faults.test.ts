import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { MINUTE, SECOND } from '../../src/base/time.ts';
import { CURRENT_RELEASE } from '../../src/runtime/release.ts';
import { eventsOf } from '../support/faults.ts';
import { Laptop } from '../support/laptop.ts';
import { eventually, tell, useLab } from '../support/scenario.ts';
import { machineConfig, pool } from '../support/updates/manifests.ts';

const lab = useLab({ servers: 3, workers: 1, blank: 1 });
const laptop = new Laptop(lab.node('blank1'));
const server = lab.node('server1');
const servers = ['server1', 'server2', 'server3'].map((name) => lab.node(name));
const SESSIONS = 'ls /run/holdfast/sessions';

tell('a laptop runs the cluster', () => import('../scenarios/a-laptop-runs-the-cluster.story.ts'));

describe('from a laptop', () => {
  beforeAll(async () => {
    await laptop.setUp(await server.run('holdfast kubeconfig --user ada --group holdfast:admins'));
    await lab.kubectl('create serviceaccount robot');
    await lab.kubectl('create clusterrolebinding robot --clusterrole=cluster-admin --serviceaccount=default:robot');
    await lab.kubectl('create clusterrolebinding viewer --clusterrole=view --serviceaccount=default:default');
    for (const account of ['robot', 'default']) {
      const config = await server.json<{ users: object[] }>('holdfast kubeconfig --json');
      config.users = config.users.map((each) => ({ ...each, user: { tokenFile: `${account}.token` } }));
      await laptop.run(`cat > ${account}`, { input: JSON.stringify(config) });
      await laptop.run(`cat > ${account}.token`, { input: await lab.kubectl(`create token ${account}`) });
    }
    const quick = { minHealthy: '0s' };
    const items = [pool('master', quick), pool('worker', quick)];
    await laptop.run('holdfast apply -f -', { input: JSON.stringify({ kind: 'List', items }) });
  });

  test.each([
    ['status', 'server1 (server'],
    ['--node worker1 config show node', 'node.'],
    ['--node worker1 logs kubelet -n 1', 'kubelet'],
    ['--node worker1 doctor', ''],
    ['--node worker1 bundle --since 1m', 'worker1'],
    ['certs list', 'daemon'],
    ['validate --wait 30s', 'is healthy'],
    ['volumes', 'no volumes'],
    ['backup -o - | tar -tz', 'backup.json'],
    ['drain worker1 --delete-emptydir-data', 'is drained'],
    ['uncordon worker1', 'is uncordoned'],
    ['events -c remote', 'ran "holdfast uncordon worker1" (asked for by ada from'],
    ['--kubeconfig robot token list', 'CREATED BY'],
  ])('holdfast %s', async (words, shown) => {
    const { stdout, stderr } = await laptop.attempt(`holdfast ${words}`);
    expect(stdout + stderr).not.toMatch(/^error:/m);
    expect(stdout, stderr).toContain(shown);
  });

  test("a viewer's token is refused", async () => {
    expect((await laptop.attempt('holdfast --kubeconfig default members')).stderr).toContain('is not an admin');
  });

  test('a question is asked at the laptop', async () => {
    const ask = 'holdfast drain worker1 --override-budgets';
    expect(await laptop.attempt(ask)).toMatchObject({ code: 2, stderr: expect.stringContaining('Pass --yes') });
    const answer = (word: string) => laptop.attempt(`script -qec '${ask}' /dev/null`, { input: `${word}\n` });
    expect(await answer('n')).toMatchObject({ code: 1, stdout: expect.stringContaining('cancelled') });
    expect((await answer('y')).stdout).toContain('drain');
    await laptop.run('holdfast uncordon worker1');
    const restart = await laptop.attempt("script -qec 'holdfast rollout restart worker' /dev/null", { input: 'n\n' });
    expect(restart).toMatchObject({ code: 1, stdout: expect.stringMatching(/every node of pool worker.*cancelled/s) });
  });

  test('a kubeconfig that names only a balancer finds the servers through the API', async () => {
    const relay = `net.createServer((a) => a.pipe(net.connect(6443, "${await server.address()}")).on("error", () => {}).pipe(a).on("error", () => {})).listen(7443, "127.0.0.1")`;
    const config = await server.json<{ clusters: { cluster: object }[] }>(
      'holdfast kubeconfig --json --server https://127.0.0.1:7443',
    );
    await laptop.run('cat > old', {
      input: JSON.stringify(config, (key, value) => (key === 'extensions' ? undefined : value)),
    });
    const script = `node -e '${relay}' & trap "kill $!" EXIT; until kubectl --kubeconfig old version; do :; done; XDG_CACHE_HOME=none holdfast --kubeconfig old members`;
    expect(await laptop.run(script, { timeout: 30 * SECOND })).toContain('worker1');
  });

  test('a roll-out names who asked, on the node that it changes', async () => {
    const config = machineConfig('50-note', 'worker', { files: [{ path: '/etc/motd.d/note', contents: 'hello' }] });
    await laptop.run('cat > note.json; holdfast apply -f note.json --timeout 60s', { input: JSON.stringify(config) });
    const events = await eventsOf(lab.node('worker1'), '--component', 'updates');
    expect(events.at(-1)?.requestedBy).toContain('ada from');
  });

  test('a stream outlives a restart of the daemon, and ends on the node with Ctrl-C or its reader', async () => {
    const following = laptop.attempt('holdfast events -f -n 0 -c token > stream & echo $! > pid; wait $!');
    const create = (): Promise<{ id: string }> => server.json('holdfast token create --ttl 1m --json');
    await eventually(() => create().then(() => laptop.run('grep created stream')));
    await server.run('systemctl stop holdfast');
    const { id } = await create().finally(() => server.run('systemctl start holdfast'));
    await eventually(async () => expect(await laptop.run(`grep -c ${id} stream`)).toBe('1'));
    await laptop.run('kill $(cat pid)');
    expect((await following).code).toBe(0);
    await laptop.run('holdfast logs daemon -f -n 5000 | true');
    await eventually(async () => expect(await server.run(SESSIONS)).toBe(''), { timeout: 10 * SECOND });
  });

  test('more commands than a node runs at once wait their turn', async () => {
    expect(await laptop.run('seq 10 | xargs -P 10 -I {} holdfast members | grep -c worker1')).toBe('10');
  });

  test("upgrade --self puts the laptop's release on every node, through the restart of its own server's daemon", async () => {
    const copy = 'cp -rL "$(dirname "$(realpath "$(which holdfast)")")/../dist" next; echo next > next/mark';
    await laptop.run(`${copy}; node next/cli.js upgrade --self --yes`, { timeout: 2 * MINUTE });
    for (const node of [...servers, lab.node('worker1')]) {
      expect(await node.run(`cat ${CURRENT_RELEASE}/dist/mark`)).toBe('next');
    }
  });

  test('the status page and a wait for a roll-out go on when their server loses power', async () => {
    const page = laptop.attempt('holdfast ui --port 0 > url & echo $! > pid; wait $!');
    onTestFinished(async () => {
      await laptop.attempt('kill $(cat pid)');
      await lab.poweron('server1').catch(() => {});
    });
    const shown = async (): Promise<void> =>
      expect(await laptop.run('curl -sS --noproxy "*" --max-time 3 "$(cat url)updates"')).toContain('worker1');
    await eventually(shown);
    await laptop.run('holdfast rollout pause worker');
    const config = machineConfig('50-note', 'worker', { files: [{ path: '/etc/motd.d/note', contents: 'again' }] });
    const waiting = laptop.attempt('holdfast apply -f - --timeout 90s 2> progress', { input: JSON.stringify(config) });
    await eventually(() => laptop.run('grep -i paused progress'));
    await lab.poweroff('server1');
    const cut = performance.now();
    await eventually(shown);
    console.log(`the page was back after ${Math.round(performance.now() - cut)} ms`);
    await eventually(() => laptop.run('holdfast rollout resume worker'));
    const { code } = await waiting;
    expect([code, await laptop.run('cat progress')]).toEqual([
      0,
      expect.stringContaining('going on with the next server'),
    ]);
    expect(await lab.node('worker1').run('cat /etc/motd.d/note')).toBe('again');
    expect((await laptop.attempt('holdfast --node server1 status')).stderr).toContain('cannot run it on server1');
    await laptop.run('kill $(cat pid)');
    expect((await page).code).toBe(0);
  });

  test('with every API server stopped, admins still look, and only a certificate acts', async () => {
    await eventually(() => laptop.run('holdfast --kubeconfig robot members'));
    for (const each of servers) {
      await eventually(() => each.run('holdfast maintenance on'));
    }
    await Promise.all(
      servers.map((each) =>
        each.run('systemctl kill --signal=KILL holdfast-kube-apiserver; systemctl stop holdfast-kube-apiserver'),
      ),
    );
    await eventually(async () =>
      expect((await laptop.attempt('holdfast --kubeconfig robot backup')).stderr).toContain('may only look'),
    );
    expect(await laptop.json('holdfast validate')).toMatchObject({ healthy: false });
    expect(await laptop.json('holdfast --kubeconfig robot --node worker1 status')).toMatchObject({ name: 'worker1' });
    expect(await laptop.json('holdfast doctor --cluster')).toHaveProperty('nodes');
    expect((await laptop.attempt('holdfast --kubeconfig default status')).stderr).toContain('not known as an admin');
    await laptop.run(
      'holdfast members; holdfast events -n 1; holdfast bundle --since 1m; holdfast backup -o last.tar.gz',
    );
  });
});
