import type { Pod } from '../../src/base/clients/kubernetes-types.ts';
import type { HealthStatus } from '../../src/features/health/status.ts';
import type { TimelineEvent } from '../../src/features/health/timeline.ts';
import type { ProgramName } from '../../src/model/program.ts';
import type { ProgramState } from '../../src/model/program-state.ts';
import { eventually } from './eventually.ts';
import type { TestNode } from './node.ts';

export async function healthOf(node: TestNode): Promise<HealthStatus & { readonly healthy: boolean }> {
  return JSON.parse((await node.attempt(['holdfast', 'status', '--json'])).stdout);
}

export async function programOf(node: TestNode, name: ProgramName): Promise<ProgramState> {
  const found = (await healthOf(node)).programs.find((program) => program.name === name);
  if (!found) {
    throw new Error(`the status of ${node.name} does not list ${name}`);
  }
  return found;
}

/** Waits for every program to be ready, and those named to have another pid than in `replaced`. Gives the pids. */
export function untilHealthy(node: TestNode, replaced: Pids = {}, timeout = 45_000): Promise<Pids> {
  return eventually(
    async () => {
      const { healthy, programs } = await healthOf(node);
      if (!healthy || programs.some(({ name, pid }) => pid === replaced[name])) {
        throw new Error(`${node.name} has not healed: ${JSON.stringify(programs, undefined, 1)}`);
      }
      return Object.fromEntries(programs.map(({ name, pid }) => [name, pid]));
    },
    { timeout, interval: 500 },
  );
}

export type Pids = Partial<Record<ProgramName, number>>;

export async function eventsOf(node: TestNode, ...options: string[]): Promise<TimelineEvent[]> {
  return (await node.json<{ events: TimelineEvent[] }>(['holdfast', 'events', '--json', ...options])).events;
}

/** A script that freezes a process by its cgroup, which no signal undoes. */
export function freeze(pid: number | undefined): string {
  return `
    if [ -d /sys/fs/cgroup/freezer ]; then
      mkdir /sys/fs/cgroup/freezer/test-${pid}
      echo ${pid} > /sys/fs/cgroup/freezer/test-${pid}/cgroup.procs
      echo FROZEN > /sys/fs/cgroup/freezer/test-${pid}/freezer.state
    else
      systemctl freeze "$(basename "$(cat /proc/${pid}/cgroup)")"
    fi`;
}

const PTRACE = { x64: 101, arm64: 117 }[process.arch as string];
const REQUESTS = { attach: 16, seize: 0x4206 };

/**
 * Traces every thread of a process and never attends to it. `attach` stops it beyond the reach of SIGCONT.
 * `seize` lets it run, but hides its death from its parent.
 */
export async function trace(node: TestNode, pid: number, request: keyof typeof REQUESTS): Promise<void> {
  const script = `syscall(${PTRACE}, ${REQUESTS[request]}, (split "/")[-1] + 0, 0, 0) for glob "/proc/${pid}/task/*"; sleep`;
  await node.write(`/run/trace-${pid}.pl`, script);
  await node.run(['systemd-run', '--quiet', 'perl', `/run/trace-${pid}.pl`]);
  await eventually(() => node.run(`! grep -q 'TracerPid:.0$' /proc/${pid}/task/*/status`));
}

/** The first process of a pod's container, and the shim that is its parent. */
export async function processOf(node: TestNode, pod: Pod, container = 0): Promise<{ pid: number; shim: number }> {
  const id = pod.status?.containerStatuses?.[container]?.containerID?.replace(/.*\//, '');
  const pid = Number(await node.run(`cat $(find /run -maxdepth 6 -path '*/k8s.io/${id}/init.pid')`));
  return { pid, shim: Number(await node.run(`awk '/^PPid/ {print $2}' /proc/${pid}/status`)) };
}
