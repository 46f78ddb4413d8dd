import { beforeAll, expect, test } from 'vitest';
import type { Node, Pod } from '../../src/base/clients/kubernetes-types.ts';
import { BUSYBOX_IMAGE } from '../../src/features/components/sources/conda.ts';
import { eventsOf, processOf, trace, untilHealthy } from '../support/faults.ts';
import { eventually, lab } from '../support/scenario.ts';
import { busyboxPod } from '../support/workload.ts';

const node = lab.node('server1');
const VOLUMES = [{ name: 'out', hostPath: { path: '/var/out', type: 'DirectoryOrCreate' } }];

/** Each container needs a second after SIGTERM to write its farewell, so a farewell proves a grace period. */
function pair(name: string): object {
  const containers = ['first', 'second'].map((container) => ({
    name: container,
    image: BUSYBOX_IMAGE,
    command: ['sh', '-c', `trap 'sleep 1; echo ${name}-${container} >> /out/farewells; exit' TERM; sleep 9999 & wait`],
    volumeMounts: [{ name: 'out', mountPath: '/out' }],
  }));
  return busyboxPod(name, '', { containers, volumes: VOLUMES, terminationGracePeriodSeconds: 10 });
}

const LOG = '/out/order';

/** Notes its name when its stop signal comes. */
function noting(name: string, more: object = {}, first = ''): object {
  const script = `${first} trap 'echo ${name} >> ${LOG}; exit' TERM; sleep 8888 & wait`;
  const volumeMounts = [{ name: 'out', mountPath: '/out' }];
  return { name, image: BUSYBOX_IMAGE, command: ['sh', '-c', script], volumeMounts, ...more };
}

/** Each kind of hook, a sidecar and a critical pod. The last two would end first if nothing held them back. */
function orderedPods(): object[] {
  const hook = (preStop: object): object => ({ lifecycle: { preStop } });
  const page = `printf '#!/bin/sh\\necho http-hook >> ${LOG}; echo' > /tmp/cgi-bin/stop; chmod +x /tmp/cgi-bin/stop`;
  const web = {
    ...hook({ httpGet: { path: '/cgi-bin/stop', port: 'web' } }),
    ports: [{ name: 'web', containerPort: 80 }],
  };
  const common = { volumes: VOLUMES, terminationGracePeriodSeconds: 20 };
  const containers = [
    noting('exec', hook({ exec: { command: ['sh', '-c', `sleep 0.5; echo exec-hook >> ${LOG}`] } })),
    noting('http', web, `mkdir -p /tmp/cgi-bin; ${page}; httpd -p 80 -h /tmp;`),
    noting('sleep', hook({ sleep: { seconds: 2 } })),
    noting('failing', hook({ exec: { command: ['false'] } })),
  ];
  const initContainers = [noting('sidecar', { restartPolicy: 'Always' })];
  const critical = { containers: [noting('critical')], priorityClassName: 'system-node-critical' };
  return [
    busyboxPod('hooked', '', { ...common, containers, initContainers }),
    busyboxPod('critical', '', { ...common, ...critical }),
  ];
}

const podNamed = (name: string): Promise<Pod> => lab.get<Pod>(`pod/${name}`);
const farewells = (): Promise<string> => node.run('cat /var/out/farewells 2>/dev/null | sort');

async function restartsOf(name: string): Promise<(number | 'down')[] | undefined> {
  return (await podNamed(name)).status?.containerStatuses?.map((each) => (each.ready ? each.restartCount : 'down'));
}

async function stuckCondition(): Promise<string | undefined> {
  const { status } = await lab.get<Node>('node/server1');
  return status?.conditions?.find(({ type }) => type === 'ContainerRuntimeStuck')?.status;
}

beforeAll(async () => {
  const hollow = busyboxPod('hollow', 'trap exit TERM; sleep 7777 & wait');
  await untilHealthy(node);
  await eventually(() => lab.apply(...['paused', 'deaf', 'wedged', 'bystander'].map(pair), hollow, ...orderedPods()));
  await lab.kubectl('wait --for=condition=Ready pod --all --timeout=90s');
});

test('four kinds of lost exit are reported, and each gets the mildest remedy that works', async () => {
  const pids = await untilHealthy(node);
  const paused = await processOf(node, await podNamed('paused'));
  const deaf = await processOf(node, await podNamed('deaf'));
  const wedged = await processOf(node, await podNamed('wedged'));
  const hollow = await processOf(node, await podNamed('hollow'));
  const sandbox = Number(await node.run(`pgrep -P ${hollow.shim} | grep -vx ${hollow.pid}`));
  // A stopped shim; a shim that answers but never hears of the death; a shim that SIGCONT cannot wake;
  // and a sandbox whose death its shim never hears of.
  await node.run(`holdfast maintenance on; kill -STOP ${paused.shim}`);
  await trace(node, deaf.pid, 'seize');
  await trace(node, wedged.shim, 'attach');
  await trace(node, sandbox, 'seize');
  await node.run(`kill -KILL ${paused.pid} ${deaf.pid} ${wedged.pid} ${sandbox}`);
  await eventually(async () => {
    const { stdout } = await node.attempt('holdfast status');
    expect(stdout.match(/^Lost exit: container first/gm)).toHaveLength(3);
    expect(stdout).toContain('Lost exit: the sandbox of pod default/hollow');
    expect(await stuckCondition()).toBe('True');
  });

  await node.run('holdfast maintenance off');
  await eventually(
    async () => {
      expect(await restartsOf('paused')).toEqual([1, 0]);
      for (const name of ['deaf', 'hollow', 'wedged']) {
        expect(await restartsOf(name)).toSatisfy((counts: number[]) => counts.every((count) => count >= 1));
      }
      expect(await stuckCondition()).toBe('False');
    },
    { timeout: 120_000, interval: 1000 },
  );
  expect(await restartsOf('bystander')).toEqual([0, 0]);
  expect(await farewells()).toBe('deaf-second\nwedged-second');
  expect(await node.run('pgrep -cxf "sleep 9999"')).toBe('8');
  expect(await untilHealthy(node)).toEqual(pids);
  await eventually(async () => {
    const recoveries = (await eventsOf(node, '--component=runtime')).filter(({ action }) => action === 'recovered');
    expect(recoveries.map(({ message }) => message.replace(/.*default\//, '')).sort()).toEqual([
      "deaf after killing its pod's shim",
      "hollow after killing its pod's shim",
      'paused after waking its shim',
      "wedged after killing its pod's shim",
    ]);
  });
  await eventually(async () =>
    expect(await lab.kubectl('get events --field-selector=involvedObject.name=paused')).toContain('ContainerExitLost'),
  );
});

test('a reboot without the API runs hooks, stops pods in order with their grace, does not stall on a stopped shim, and is recorded with what changed', async () => {
  const { shim } = await processOf(node, await podNamed('paused'));
  await node.run(`
    rm /var/out/farewells
    systemctl stop holdfast holdfast-balancer
    sed -i --follow-symlinks 's/^PRETTY_NAME=.*/PRETTY_NAME="Other Linux"/' /etc/os-release
    kill -STOP ${shim}
  `);
  const began = performance.now();
  await node.reboot();
  // A stall is systemd's 90 seconds.
  expect(performance.now() - began).toBeLessThan(80_000);
  expect((await farewells()).split('\n')).toHaveLength(8);
  const order = (await node.run('cat /var/out/order')).split('\n');
  expect(order.filter((line) => line.startsWith('exec'))).toEqual(['exec-hook', 'exec']);
  expect(order.filter((line) => line.startsWith('http'))).toEqual(['http-hook', 'http']);
  expect(order).toEqual(expect.arrayContaining(['failing', 'sleep']));
  expect(order.slice(-2)).toEqual(['sidecar', 'critical']);
  await eventually(async () => {
    const events = await eventsOf(node, '--component=node');
    expect(events.findLast(({ action }) => action === 'stopped-pods')?.evidence).toContain(
      'container failing of pod default/hooked: its preStop hook failed: it exited with code 1',
    );
    const messages = events.map(({ message }) => message).join('\n');
    expect(messages).toMatch(/stopped \d+ pods.*booted after a clean stop.*system changed from .* to Other Linux/s);
  });
});
