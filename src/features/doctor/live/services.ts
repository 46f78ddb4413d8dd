import { request } from '../../../base/clients/http.ts';
import { showUnits, type UnitState } from '../../../base/clients/systemd.ts';
import { ports } from '../../../model/ports.ts';
import type { Survey } from '../../../runtime/checks/doctor.ts';
import { type Check, type Observation, ruledOut, seen } from '../../../runtime/checks/doctor.ts';
import { callRoute } from '../../../runtime/routes/call.ts';
import type { BalancerState } from '../../balancer/pool.ts';
import { askDaemonsView } from './daemon.ts';

/** Of each list, one unit should be running. */
const NEEDED_UNITS: Readonly<Record<string, readonly string[]>> = {
  holdfast: ['holdfast'],
  k3s: ['k3s', 'k3s-agent'],
  rke2: ['rke2-server', 'rke2-agent'],
};

/** What the kubelet, once it is up, proves to be over. */
const STOPS_KUBELET = ['unit-failing', 'kubelet-unknown-flag', 'kubelet-config-invalid', 'kmsg-missing'];

function judgeUnits(units: readonly UnitState[]): Observation[] {
  const installed = units.filter(({ loaded }) => loaded);
  if (installed.length === 0 || installed.some(({ active }) => active === 'active')) {
    return [];
  }
  return installed.map(({ name, active, sub, result }) => {
    const text = `${active} (${sub}), last result: ${result}`;
    if (active === 'inactive') {
      return seen('unit-stopped', name, text);
    }
    return seen('unit-failing', name, text, active === 'failed' || sub === 'auto-restart' ? 'fault' : 'warning');
  });
}

const units: Check = {
  name: 'the units',
  async run({ distribution, kubelet }, signal) {
    const names = kubelet ? (NEEDED_UNITS[distribution ?? ''] ?? ['kubelet']) : [];
    return judgeUnits(
      await showUnits(
        names.map((name) => `${name}.service`),
        signal,
      ),
    );
  },
};

const frozen: Check = {
  name: 'the processes',
  async run({ processes }) {
    const stopped = processes.filter(({ state }) => state.toUpperCase() === 'T');
    return stopped.map(({ pid, name }) =>
      seen('process-frozen', `/proc/${pid}/stat`, `${name} (pid ${pid}) is in state T`),
    );
  },
};

const kubeletHealth: Check = {
  name: "the kubelet's health",
  async run({ processes, distribution }, signal) {
    if (!processes.some(({ name }) => name === 'kubelet')) {
      return [];
    }
    const { status, body } = await request({ url: `http://127.0.0.1:${ports.kubeletHealth}/healthz`, signal });
    if (status !== 200 || body.toString() !== 'ok') {
      return [];
    }
    // On a holdfast node the daemon knows more.
    return [ruledOut(...STOPS_KUBELET), ...(distribution === 'holdfast' ? [] : [{ working: 'kubelet' } as const])];
  },
};

function onHoldfast(run: (signal: AbortSignal) => Promise<Observation[]>): Check['run'] {
  return async ({ distribution }: Survey, signal) => (distribution === 'holdfast' ? run(signal) : []);
}

const programs: Check = { name: "the holdfast daemon's view", run: onHoldfast(askDaemonsView) };

const balancer: Check = {
  name: 'the API balancer',
  run: onHoldfast(async (signal) => {
    const url = `http://127.0.0.1:${ports.balancerStatus}/state`;
    const { servers } = await callRoute<BalancerState>({ url }, { path: '/state', signal });
    const down = servers.filter(({ reason }) => reason);
    return down.map(({ name, condition, reason }) =>
      seen('server-unreachable', url, `${name} is ${condition}: ${reason}`),
    );
  }),
};

export const SERVICE_CHECKS: readonly Check[] = [units, frozen, kubeletHealth, programs, balancer];
