import type { Node } from '../../base/clients/kubernetes-types.ts';
import { MiB } from '../../base/input.ts';
import type { LoopFailure } from '../../base/tasks.ts';
import { someOf } from '../../base/text.ts';
import { formatDuration, MINUTE, SECOND } from '../../base/time.ts';
import type { Complaint } from '../../model/problems.ts';

// How a node stands with its cluster and its host, which no program's probe shows.

/** Holds a complaint back until it has been made at every look for a while. */
export class HoldOff {
  readonly #patience: number;
  #since: number | undefined;

  constructor(patience: number) {
    this.#patience = patience;
  }

  get waiting(): boolean {
    return this.#since !== undefined;
  }

  /** There is other evidence that the complaint has lasted. */
  expire(): void {
    this.#since = Number.NEGATIVE_INFINITY;
  }

  pass(complaint: Complaint | undefined, now: number): Complaint | undefined {
    this.#since = complaint && (this.#since ?? now);
    return now - (this.#since ?? now) >= this.#patience ? complaint : undefined;
  }
}

/** A kubelet that has just started calls its Node NotReady until it has heard from the runtime, and reports every 10 s. */
const START_GRACE = 25 * SECOND;

export interface NodeFacts {
  readonly name: string;
  readonly node: Node | undefined;
  readonly hasOwnNetwork: boolean;
  /** For how long the kubelet has been ready: zero until it has started, and undefined when it is failing. */
  readonly kubeletAge: number | undefined;
}

export function judgeOwnNode(facts: NodeFacts): Record<'node-missing' | 'node-not-ready', Complaint | undefined> {
  const missing: Complaint = {
    severity: 'fault',
    message: `the cluster has no Node named ${facts.name}`,
    fix: 'It is made again within a minute. If it is not, run "holdfast validate" on a server.',
  };
  return { 'node-missing': facts.node ? undefined : missing, 'node-not-ready': judgeReadiness(facts) };
}

function judgeReadiness({ name, node, hasOwnNetwork, kubeletAge }: NodeFacts): Complaint | undefined {
  const ready = node?.status?.conditions?.find(({ type }) => type === 'Ready');
  if (!node || ready?.status === 'True') {
    return undefined;
  }
  const why = ready?.message ?? 'its kubelet has not reported yet';
  const message = `Kubernetes calls ${name} NotReady: ${why}`;
  if (!hasOwnNetwork && why.includes('network not ready')) {
    return { severity: 'fault', message, fix: 'The cluster was made with "network: none": install a CNI.' };
  }
  // A restart of the kubelet does not excuse what it had been saying before.
  const isOld = ready?.status === 'False' && Date.now() - Date.parse(ready.lastTransitionTime ?? '') > START_GRACE;
  const starting = kubeletAge !== undefined && Math.abs(kubeletAge) < START_GRACE && !isOld;
  return { severity: starting ? 'warning' : 'fault', message, fix: 'Read "holdfast logs kubelet".' };
}

export function apiUnreachable(reason: string): Complaint {
  return {
    severity: 'fault',
    message: `this node cannot reach the Kubernetes API: ${reason}`,
    fix: 'Check that port 6443 of the servers is open to this node, and run "holdfast validate" on a server.',
  };
}

export function gossipCutOff(answering: string): Complaint {
  return {
    severity: 'fault',
    message: `gossip reaches no other node, although ${answering} is up`,
    fix: 'Open port 6446, UDP and TCP, in both directions between the nodes. "holdfast members" shows who is in sight.',
  };
}

const APPARMOR_LACKS_PARSER: Complaint = {
  severity: 'warning',
  message: 'the kernel has AppArmor, but /sbin/apparmor_parser is not installed, so containerd starts without it',
  fix: 'Install the apparmor package, and run "systemctl restart holdfast". Pods that start afterwards get a profile.',
};

const APPARMOR_DISABLED: Complaint = {
  severity: 'warning',
  message: "the kernel has AppArmor, but pods run without it, since containerd's config has disable_apparmor",
  fix: 'Take that out of programs.containerd.config if it is there, and run "systemctl restart holdfast". Pods that start afterwards get a profile.',
};

/** For a kernel with AppArmor. containerd's config counts too: it lags behind a parser that was installed later. */
export function judgeAppArmor(hasParser: boolean, containerdConfig: string): Complaint | undefined {
  if (!hasParser) {
    return APPARMOR_LACKS_PARSER;
  }
  return /^disable_apparmor = true$/m.test(containerdConfig) ? APPARMOR_DISABLED : undefined;
}

const LOOP_PATIENCE = 45 * SECOND;

export function judgeLoops(failures: readonly LoopFailure[], now: number): Complaint | undefined {
  // A loop whose last failure is old is in a long pass, which may be going well.
  const lasting = failures.filter(({ since, latest }) => latest - since >= LOOP_PATIENCE && now - latest < MINUTE);
  const told = lasting.map(({ name, since, message }) => `"${name}" for ${formatDuration(now - since)} (${message})`);
  return told.length === 0
    ? undefined
    : {
        severity: 'fault',
        message: `the daemon keeps failing at ${someOf(told)}`,
        fix: 'It goes on trying, and needs no restart once the cause is mended. "holdfast logs daemon" has every attempt.',
      };
}

export interface Room {
  readonly path: string;
  readonly blocks: number;
  readonly bfree: number;
  readonly bsize: number;
  readonly files: number;
  readonly ffree: number;
}

/** Full even for root. A file system that counts no blocks or no inodes, as ramfs and btrfs, has no such limit. */
export function judgeRoom(rooms: readonly Room[]): Complaint | undefined {
  const full = rooms
    .filter(({ blocks, bfree, bsize, files, ffree }) => {
      const noSpace = bfree * bsize < Math.min(MiB / 4, (blocks * bsize) / 100);
      return noSpace || (files > 0 && ffree === 0);
    })
    .map(({ path }) => path);
  const effect = full.includes('/tmp') ? ', so "kubectl exec" and exec probes fail' : '';
  return full.length === 0
    ? undefined
    : {
        severity: 'fault',
        message: `there is no room left in ${full.join(', ')}${effect}`,
        fix: `See what fills it with "du -xh --max-depth=2 ${full[0]}" and "df -i", then make room or grow it.`,
      };
}
