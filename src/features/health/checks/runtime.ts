import { type Container, Cri, runtimeChannel } from '../../../base/clients/cri.ts';
import { GrpcError } from '../../../base/clients/grpc.ts';
import { codeOf, messageOf, succeeds } from '../../../base/errors.ts';
import { exists } from '../../../base/files.ts';
import { SECOND, sleep, Timeout } from '../../../base/time.ts';
import { type DoctorCheck, type Observation, ruledOut, type Survey, seen } from '../../../runtime/checks/doctor.ts';
import { isAlive, statOf } from '../vitals.ts';

const USUAL_SOCKETS = ['/run/containerd/containerd.sock', '/run/crio/crio.sock', '/run/cri-dockerd.sock'];
const UNIMPLEMENTED = 12;
const PATIENCE = 4 * SECOND;
/** Time for a runtime to learn of an exit that has only just happened. */
const EXIT_GRACE = 1.5 * SECOND;

/** Before init or join there is no setting to go by, but a runtime that is there can still be examined. */
async function socketOf({ kubelet }: Survey): Promise<string | undefined> {
  const present = await Promise.all(USUAL_SOCKETS.map(exists));
  return kubelet?.socket ?? USUAL_SOCKETS.find((_, index) => present[index]) ?? (kubelet && USUAL_SOCKETS[0]);
}

function withRuntime(
  name: string,
  work: (cri: Cri, socket: string, node: Survey) => Promise<Observation[]>,
): DoctorCheck {
  return {
    name,
    async run(node) {
      const socket = await socketOf(node);
      if (socket === undefined) {
        return [];
      }
      const cri = new Cri(socket);
      return work(cri, socket, node).finally(() => cri.close());
    },
  };
}

const answers = withRuntime('the container runtime', async (cri, socket) => {
  try {
    const conditions = await cri.conditions({ timeout: PATIENCE });
    const network = conditions.find(({ type, met }) => type === 'NetworkReady' && !met);
    return [
      ruledOut('cri-endpoint-down', 'cri-plugin-disabled', 'runtime-config-invalid', 'runtime-unresponsive'),
      network
        ? seen('cni-not-initialized', socket, `NetworkReady is false: ${network.message}`)
        : ruledOut('cni-not-initialized'),
    ];
  } catch (error) {
    if (error instanceof GrpcError && error.status === UNIMPLEMENTED) {
      return [seen('cri-plugin-disabled', socket, messageOf(error)), ruledOut('cri-endpoint-down')];
    }
    if (error instanceof Timeout) {
      return [seen('runtime-unresponsive', socket, messageOf(error))];
    }
    if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ECONNREFUSED') {
      return [seen('cri-endpoint-down', socket, messageOf(error))];
    }
    throw error;
  }
});

/** The pid that the runtime gives for a running container, if no such process exists. */
async function missingPid(cri: Cri, { id }: Container): Promise<number | undefined> {
  const status = await cri.containerStatus(id, { timeout: PATIENCE }).catch((error: unknown) => {
    // It was removed after it was listed.
    if (error instanceof GrpcError) {
      return undefined;
    }
    throw error;
  });
  const pid = status?.state === 'running' ? status.pid : undefined;
  const found = pid && statOf(pid);
  return found && isAlive(found) ? undefined : pid;
}

const truthful = withRuntime('containers against /proc', async (cri, socket) => {
  const containers = await cri.listContainers('running', { timeout: PATIENCE });
  const results = await Promise.all(
    containers.map(async (container) => {
      const pid =
        (await missingPid(cri, container)) && (await sleep(EXIT_GRACE).then(() => missingPid(cri, container)));
      const name = `${container.pod.namespace}/${container.pod.name}/${container.name} (${container.id.slice(0, 13)})`;
      return pid
        ? [seen('runtime-stale-running', socket, `${name} is reported Running as pid ${pid}, which is dead`)]
        : [];
    }),
  );
  return results.flat().length > 0 ? results.flat() : [ruledOut('runtime-stale-running')];
});

/** The driver in containerd's running config. Undefined where the kubelet asks the runtime, and so cannot disagree. */
async function runtimeDriver(socket: string): Promise<string | undefined> {
  const channel = runtimeChannel(socket);
  try {
    const options = { timeout: PATIENCE };
    const status = await channel.call('runtime.v1.RuntimeService/Status', { 1: true }, options);
    const config = status.textMap(2).get('config');
    const tellsKubelet = await succeeds(channel.call('runtime.v1.RuntimeService/RuntimeConfig', {}, options));
    if (config === undefined || tellsKubelet) {
      return undefined;
    }
    return /"SystemdCgroup":true/i.test(config) ? 'systemd' : 'cgroupfs';
  } finally {
    channel.close();
  }
}

const drivers = withRuntime('the cgroup drivers', async (_, socket, { kubelet }) => {
  const driver = kubelet?.cgroupDriver && (await runtimeDriver(socket));
  if (!driver) {
    return [];
  }
  const text = `the kubelet uses ${kubelet.cgroupDriver}, and containerd uses ${driver}`;
  return [
    driver === kubelet.cgroupDriver
      ? ruledOut('cgroup-driver-mismatch')
      : seen('cgroup-driver-mismatch', kubelet.file ?? socket, text),
  ];
});

export const runtimeChecks: readonly DoctorCheck[] = [answers, truthful, drivers];
