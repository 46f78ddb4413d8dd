import { request } from '../../../base/clients/http.ts';
import { showUnits, type UnitState } from '../../../base/clients/systemd.ts';
import { ports } from '../../../model/ports.ts';
import { type DoctorCheck, type Observation, ruledOut, seen } from '../../../runtime/checks/doctor.ts';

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

const units: DoctorCheck = {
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

const frozen: DoctorCheck = {
  name: 'the processes',
  async run({ processes }) {
    const stopped = processes.filter(({ state }) => state.toUpperCase() === 'T');
    return stopped.map(({ pid, name }) =>
      seen('process-frozen', `/proc/${pid}/stat`, `${name} (pid ${pid}) is in state T`),
    );
  },
};

const kubeletHealth: DoctorCheck = {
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

export const serviceChecks: readonly DoctorCheck[] = [units, frozen, kubeletHealth];
