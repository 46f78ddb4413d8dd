import { type DoctorCheck, onHoldfast, seen } from '../../runtime/checks/doctor.ts';
import { BALANCER_STATE_URL, readBalancerState } from './state.ts';

export const doctor: readonly DoctorCheck[] = [
  onHoldfast('the API balancer', async (signal) => {
    const { servers } = await readBalancerState({ signal });
    const down = servers.filter(({ reason }) => reason);
    return down.map(({ name, condition, reason }) =>
      seen('server-unreachable', BALANCER_STATE_URL, `${name} is ${condition}: ${reason}`),
    );
  }),
];
