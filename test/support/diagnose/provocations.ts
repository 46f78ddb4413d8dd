import { DAY, SECOND } from '../../../src/base/time.ts';
import { newKey } from '../../../src/base/x509/keys.ts';
import { BUSYBOX_IMAGE } from '../../../src/features/components/sources/conda.ts';
import { inNodeStore } from '../../../src/lab/programs.ts';
import { selfSigned } from '../../../src/runtime/pki/sign.ts';
import { eventually } from '../eventually.ts';
import type { TestNode } from '../node.ts';
import { fetchLabPrograms } from '../programs.ts';
import { doctor, expectRoot, explain, saveLogs } from './ask.ts';

/** A way to break a stock kubeadm node. */
export interface Provocation {
  readonly id: string;
  readonly provoke: string;
  /** Beyond putting back the files that `prepare` saved and restarting the kubelet. */
  readonly mend?: string;
  /** Where only one of the two commands can know: the fault leaves no line, or no lasting state. */
  readonly only?: 'doctor' | 'explain';
}

const KUBELET = 'systemctl restart kubelet';
const RUNTIME = 'systemctl reset-failed containerd; systemctl restart containerd';
const CONFIG = '/var/lib/kubelet/config.yaml';
const KUBECONFIG = '/etc/kubernetes/kubelet.conf';
const CONTAINERD = '/etc/containerd/config.toml';
const SAVED_FILES = `${CONFIG} ${KUBECONFIG} ${CONTAINERD} /var/lib/kubelet/kubeadm-flags.env /etc/cni/net.d /etc/hosts`;
const POD = '/etc/kubernetes/manifests/victim.yaml';

function set(key: string, value: string): string {
  return `sed -i '/^${key}:/d' ${CONFIG}; echo '${key}: ${value}' >> ${CONFIG}`;
}

function staticPod(name: string, script: string, limits: object = {}): string {
  const containers = [{ name, image: BUSYBOX_IMAGE, command: ['sh', '-c', script], resources: { limits } }];
  const pod = {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name },
    spec: { terminationGracePeriodSeconds: 0, containers },
  };
  return `echo '${JSON.stringify(pod)}' > ${POD}`;
}

function loneEtcd(name: string, port: number): string {
  const url = (offset: number): string => `http://127.0.0.1:${port + offset}`;
  return `systemd-run --unit=etcd-${name} /root/etcd --name=${name} --data-dir=/var/tmp/etcd-${name} \\
    --listen-peer-urls=${url(0)} --initial-advertise-peer-urls=${url(0)} --listen-client-urls=${url(1)} \\
    --advertise-client-urls=${url(1)} --initial-cluster-token=${name} \\
    --initial-cluster=a=http://127.0.0.1:3380,b=http://127.0.0.1:3390`;
}

export const QUICK: readonly Provocation[] = [
  {
    id: 'kubelet-unknown-flag',
    provoke: `echo 'KUBELET_KUBEADM_ARGS="--network-plugin=cni"' > /var/lib/kubelet/kubeadm-flags.env; ${KUBELET}`,
  },
  { id: 'kubelet-config-invalid', provoke: `${set('maxPods', 'many')}; ${KUBELET}` },
  {
    id: 'swap-enabled',
    // Real swap would be the host's too, so the node is shown a /proc/swaps that lists some.
    provoke: `printf 'Filename Type Size Used Priority\\n/swapfile file 1024 0 -2\\n' > /run/swaps
      mount --bind /run/swaps /proc/swaps; ${set('failSwapOn', 'true')}; ${KUBELET}`,
    mend: 'umount /proc/swaps',
  },
  {
    id: 'port-in-use',
    provoke: `systemctl stop kubelet; systemd-run --unit=squatter --socket-property=ListenStream=10250 true; ${KUBELET}`,
    mend: 'systemctl stop squatter.socket',
  },
  { id: 'cri-endpoint-down', provoke: `systemctl stop containerd; ${KUBELET}`, mend: RUNTIME },
  {
    id: 'cri-plugin-disabled',
    provoke: `sed -i '1a disabled_plugins = ["io.containerd.grpc.v1.cri"]' ${CONTAINERD}; ${RUNTIME}; ${KUBELET}`,
    mend: RUNTIME,
  },
  {
    id: 'cert-expired',
    provoke: `sed -i 's#/var/lib/kubelet/pki/kubelet-client-current.pem#/root/expired.pem#' ${KUBECONFIG}; ${KUBELET}`,
  },
  {
    id: 'unknown-ca',
    provoke: `sed -i "s#authority-data: .*#authority-data: $(base64 -w0 /root/stranger.crt)#" ${KUBECONFIG}; ${KUBELET}`,
  },
  {
    id: 'cert-san-mismatch',
    provoke: `echo "$(grep -oP '(?<=server: https://)[^:]+' ${KUBECONFIG}) api.example.test" >> /etc/hosts
      sed -i 's#server: .*#server: https://api.example.test:6443#' ${KUBECONFIG}; ${KUBELET}`,
  },
  {
    id: 'br-netfilter-missing',
    only: 'doctor',
    provoke: 'sysctl net.bridge.bridge-nf-call-iptables=0',
    mend: 'sysctl net.bridge.bridge-nf-call-iptables=1',
  },
];

export const SLOW: readonly Provocation[] = [
  {
    id: 'join-token-invalid',
    only: 'explain',
    provoke: `systemd-cat -t kubeadm kubeadm join phase preflight $(grep -oP '(?<=server: https://).*' ${KUBECONFIG}) \\
      --token abcdef.0123456789abcdef --discovery-token-ca-cert-hash sha256:${'0'.repeat(64)} --ignore-preflight-errors=all || true`,
  },
  {
    id: 'ip-forward-disabled',
    only: 'doctor',
    provoke: 'sysctl net.ipv4.ip_forward=0',
    mend: 'sysctl net.ipv4.ip_forward=1',
  },
  { id: 'unit-stopped', only: 'doctor', provoke: 'systemctl stop kubelet' },
  {
    id: 'process-frozen',
    only: 'doctor',
    provoke: 'systemctl kill --kill-who=main -s STOP containerd',
    mend: 'systemctl kill --kill-who=main -s CONT containerd',
  },
  { id: 'runtime-config-invalid', provoke: `echo '[broken' >> ${CONTAINERD}; ${RUNTIME} || true`, mend: RUNTIME },
  {
    id: 'kubelet-checkpoint-stale',
    provoke: `echo '{"policyName":"static","checksum":1}' > /var/lib/kubelet/cpu_manager_state; ${KUBELET}`,
    mend: 'rm /var/lib/kubelet/cpu_manager_state',
  },
  {
    id: 'resolv-conf-missing',
    provoke: `${set('resolvConf', '/run/nowhere/resolv.conf')}; ${staticPod('unresolved', 'sleep 999')}; ${KUBELET}`,
  },
  {
    id: 'cgroup-driver-mismatch',
    provoke: `${set('cgroupDriver', 'cgroupfs')}; ${staticPod('misplaced', 'sleep 999')}; ${KUBELET}`,
  },
  {
    id: 'sandbox-image-pull-failed',
    provoke: `sed -i 's#^sandbox_image.*#sandbox_image = "127.0.0.1:1/pause:3.10"#' ${CONTAINERD}; ${RUNTIME}; ${staticPod('unpaused', 'sleep 999')}; ${KUBELET}`,
    mend: RUNTIME,
  },
  {
    id: 'runtime-stale-running',
    only: 'doctor',
    provoke: `${staticPod('lost', 'exec sleep 4321')}; ${KUBELET}
      timeout 20 sh -c 'until pgrep -fx "sleep 4321"; do sleep 0.2; done' > /run/lost.pid
      timeout 20 sh -c 'until journalctl -u containerd -n 3 | grep -q "StartContainer.*successfully"; do sleep 0.2; done'
      ps -o ppid= $(cat /run/lost.pid) > /run/shim.pid; kill -STOP $(cat /run/shim.pid); kill -KILL $(cat /run/lost.pid)`,
    mend: 'kill -CONT $(cat /run/shim.pid)',
  },
  { id: 'cni-not-initialized', provoke: `rm /etc/cni/net.d/*; ${RUNTIME}`, mend: RUNTIME },
  { id: 'static-pod-invalid', provoke: `echo 'kind: [Pod' > ${POD}; ${KUBELET}` },
  // Nothing in a log shows these to be over, so they come last, the lesser ones first.
  { id: 'oom-kill', provoke: `${staticPod('greedy', 'sleep 1; exec tail /dev/zero', { memory: '24Mi' })}; ${KUBELET}` },
  { id: 'disk-pressure', provoke: `sed -i 's/nodefs.available: .*/nodefs.available: 99.9%/' ${CONFIG}; ${KUBELET}` },
  {
    id: 'clock-skew',
    provoke: `sed -i "s#authority-data: .*#authority-data: $(base64 -w0 /root/early.crt)#; s#server: .*#server: https://127.0.0.1:7443#" ${KUBECONFIG}
      systemd-run --unit=early openssl s_server -quiet -www -accept 127.0.0.1:7443 -cert /root/early.crt -key /root/early.key; ${KUBELET}`,
    mend: 'systemctl stop early',
  },
  {
    id: 'coredns-loop',
    provoke: `printf '.:5353 {\\n loop\\n forward . 127.0.0.1:5353\\n}\\n' > /root/Corefile
      systemd-run /root/coredns -conf /root/Corefile`,
  },
  {
    id: 'etcd-cluster-id-mismatch',
    provoke: `${loneEtcd('a', 3380)}\n${loneEtcd('b', 3390)}`,
    mend: 'systemctl kill -s KILL etcd-a etcd-b',
  },
];

/** Saves the node's good files, and gives it the certificates and programs that the provocations use. */
export async function prepare(node: TestNode): Promise<void> {
  const installed = await fetchLabPrograms();
  const [expired, early] = [newKey(), newKey()];
  const certificate = (key: string, shift: number): string => selfSigned('other', key, Date.now() + shift).cert;
  await node.write('/root/stranger.crt', certificate(newKey(), 0));
  await node.write('/root/expired.pem', `${certificate(expired, -40 * 365 * DAY)}\n${expired}`);
  await node.write('/root/early.crt', certificate(early, 2 * DAY));
  await node.write('/root/early.key', early);
  await node.run(`
    mkdir -p /etc/kubernetes/manifests
    tar -cf /root/good.tar ${SAVED_FILES}
    ln -s ${inNodeStore(installed.binary('etcd'))} /root/etcd
    ctr -a /run/containerd/containerd.sock -n k8s.io images mount ${installed.images.coredns} /mnt
    cp /mnt/coredns /root/coredns
  `);
}

/** Provokes a cause and waits until it is named first. Earlier causes, since mended, stay in the journal. */
export async function expectNamed(node: TestNode, { id, provoke, only }: Provocation): Promise<void> {
  await node.run(provoke);
  try {
    for (const [name, ask] of Object.entries({ explain, doctor })) {
      if ((only ?? name) === name) {
        await eventually(async () => expectRoot(await ask(node), id), { timeout: 30 * SECOND, interval: 700 });
      }
    }
  } finally {
    await saveLogs(node, `${id}.${only ?? 'both'}`);
  }
}

export async function mend(node: TestNode, provocation: Provocation): Promise<void> {
  await node.run(`
    tar -C / --overwrite -xf /root/good.tar; rm -f ${POD}
    ${provocation.mend ?? ''}
    ${KUBELET}
    run=$(systemctl show -P InvocationID kubelet)
    timeout 20 sh -c "until journalctl _SYSTEMD_INVOCATION_ID=$run | grep -q 'Successfully registered node'; do sleep 0.3; done"
  `);
}
