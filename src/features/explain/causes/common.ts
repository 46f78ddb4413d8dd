import { defineJoin, type Join, type Sign } from '../cause.ts';
import { sameHost } from '../read/line.ts';

/** The kubelet's own words, not systemd's "Started kubelet", which a crash loop prints too. */
export const KUBELET_STARTED: readonly Sign[] = ['Started kubelet & server.go'];

export const NODE_JOINED: readonly Sign[] = [
  'Successfully registered node|This node has joined the cluster|has initialized successfully',
];

export const KUBELET_UNHEALTHY: readonly Sign[] = [
  "kubelet isn't running or healthy|kubelet is not healthy after|waiting for a healthy kubelet & seems|after|failed",
];

/** What fails once the kubelet or the runtime is not there. */
export const NO_PODS: readonly string[] = ['cni-not-initialized', 'pleg-unhealthy', 'etcd-unreachable'];

/** A conclusion from two lines on one host, neither of which is enough alone. */
export function together(one: readonly Sign[], other: readonly Sign[], note: string): Join {
  return defineJoin({
    collect: { one, other },
    conclude(lines) {
      for (const first of lines.one.toReversed()) {
        const second = lines.other.findLast((line) => sameHost(first, line));
        if (second) {
          return { lines: [first, second], note };
        }
      }
      return undefined;
    },
  });
}

/** The same advice for k3s and RKE2, which differ only in their name. */
export function onRancher(fix: (name: string) => string): { k3s: string; rke2: string } {
  return { k3s: fix('k3s'), rke2: fix('rke2') };
}

/** Advice for a holdfast node, whose programs' files are generated and must not be edited. */
export function inHoldfastConfig(advice: string): { holdfast: string } {
  return { holdfast: `${advice} in /etc/holdfast/config.yaml or config.d, and run "holdfast config reload".` };
}
