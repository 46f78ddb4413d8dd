import { expect, test, vi } from 'vitest';
import type { ProgramName } from '../../../model/program.ts';
import { claimOf } from '../../../runtime/disruption.ts';
import type { StatusReport } from '../ask-status.ts';
import { pickLastWords } from '../last-words.ts';
import { printStatus } from './status.ts';

const identity = {
  node: { name: 'server1', role: 'server', address: '192.0.2.1' },
  cluster: { clusterName: 'edge' },
} as const;

/** The status of a node on which one program has three times written these lines and exited. */
function crashLooping(name: ProgramName, attempt: readonly string[]): StatusReport {
  const { lines } = pickLastWords([...attempt, ...attempt, ...attempt]);
  const since = new Date().toISOString();
  const program = {
    name,
    phase: 'crash-looping',
    reason: 'it ended',
    since,
    pid: undefined,
    restarts: 3,
    log: lines,
  } as const;
  return { daemon: { running: true }, programs: [program], problems: [], lostContainers: [], maintenance: undefined };
}

async function shown(status: StatusReport, json: boolean): Promise<string> {
  const write = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
  try {
    await printStatus(identity, status, { json });
    return write.mock.calls.map(([text]) => text).join('');
  } finally {
    write.mockRestore();
  }
}

test.each<[ProgramName, string, string, string[]]>([
  [
    'kubelet',
    'kubelet-unknown-flag',
    'programs.kubelet.extraArgs',
    [
      'E0304 10:00:00.000001    812 run.go:72] "command failed" err="failed to parse kubelet flag: unknown flag: --nonsense"',
    ],
  ],
  [
    'kubelet',
    'kubelet-config-invalid',
    'programs.kubelet.config',
    [
      'E0304 10:00:00.000001    812 run.go:72] "command failed" err="failed to load kubelet config file, path: /var/lib/holdfast/programs/kubelet/config.json, error: failed to decode: json: cannot unmarshal string into Go struct field KubeletConfiguration.maxPods of type int32"',
    ],
  ],
  ['kube-apiserver', 'component-flag-invalid', 'extraArgs', ['Error: unknown flag: --nonsense']],
  [
    'etcd',
    'component-flag-invalid',
    'extraArgs',
    ['flag provided but not defined: -nonsense', 'Usage:', '  etcd [flags]'],
  ],
  [
    'kube-apiserver',
    'port-in-use',
    'ss -ltnp',
    [
      'I0304 10:00:00.000001    640 options.go:263] external host was not specified, using 192.0.2.1',
      'E0304 10:00:00.000900    640 run.go:72] "command failed" err="failed to create listener: failed to listen on 0.0.0.0:6443: listen tcp 0.0.0.0:6443: bind: address already in use"',
    ],
  ],
  [
    'containerd',
    'runtime-config-invalid',
    'programs.containerd.config',
    [
      'containerd: failed to load TOML: /var/lib/holdfast/programs/containerd/config.toml: (1, 9): no value can start with m',
    ],
  ],
])('a crash loop of %s is shown with the cause %s and a fix for holdfast', async (name, id, advice, attempt) => {
  const status = crashLooping(name, attempt);
  const text = await shown(status, false);
  expect(text).toContain('needs attention');
  expect(text.split(`Likely cause for ${name}:`)[1]).toContain(`(${id})`);
  expect(text).toContain(advice);
  expect(JSON.parse(await shown(status, true))).toMatchObject({ healthy: false, findings: [{ id, component: name }] });
});

test('last lines that fit no known cause are shown, and no cause is made up', async () => {
  const text = await shown(crashLooping('kube-scheduler', ['something new went wrong']), false);
  expect(text).toContain('Last lines of kube-scheduler:\n  something new went wrong');
  expect(text).not.toContain('Likely cause');
});

test('the holder of the disruption lock is shown, and a free or unknown lock is not', async () => {
  const status = { daemon: { running: true }, programs: [], problems: [], lostContainers: [] } as const;
  const holder = claimOf(
    'a',
    { purpose: 'removal', server: 'server2', nodes: ['worker2'] },
    '2026-03-01T14:30:00.000Z',
  );
  const waiting = claimOf('b', { purpose: 'upgrade', server: 'server1', nodes: ['server1'] });
  const held = { ...status, disruption: { holder, waiting } };
  expect(await shown(held, false)).toContain(
    'held by server2 for the removal of worker2 since 2026-03-01T14:30:00Z; next is the upgrade on server1',
  );
  expect(JSON.parse(await shown(held, true)).disruption.holder).toEqual(holder);
  expect(await shown({ ...status, disruption: {} }, false)).not.toContain('Disruption');
  expect(await shown(status, false)).not.toContain('Disruption');
});
