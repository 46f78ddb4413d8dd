export const PROGRAM_NAMES = [
  'etcd',
  'kube-apiserver',
  'kube-controller-manager',
  'kube-scheduler',
  'balancer',
  'containerd',
  'kubelet',
  'kube-proxy',
] as const;

export type ProgramName = (typeof PROGRAM_NAMES)[number];

export const DAEMON_UNIT = 'holdfast.service';

export function unitOf(name: ProgramName): string {
  return `holdfast-${name}.service`;
}

/** How to ask a program how it is. */
export type Probe =
  | {
      readonly kind: 'http';
      /** Answers 200 while the program itself works, whatever it depends on. */
      readonly live: string;
      /** Answers 200 when it can serve. */
      readonly ready: string;
      /** For https: a file of src/runtime/pki/files.ts that holds the client's certificate and key. The CA is the cluster's. */
      readonly clientCertificate?: string;
    }
  /** The status call on the client port. */
  | { readonly kind: 'etcd' }
  | { readonly kind: 'cri' };

/** Everything needed to run one program. A change to its command, environment, files or service restarts it. */
export interface Program {
  readonly name: ProgramName;
  readonly description: string;
  readonly command: readonly string[];
  readonly environment: Readonly<Record<string, string>>;
  /** Content by absolute path, written with mode 0600 before the program starts. */
  readonly files: Readonly<Record<string, string>>;
  /** Settings for the unit's [Service] section, beyond the command and the restart policy. */
  readonly service: Readonly<Record<string, string>>;
  /** Where it keeps data. It starts only once their disks are mounted. */
  readonly dataFolders?: readonly string[];
  /** A command that must succeed before each start, systemd's own restarts included. */
  readonly startCheck?: readonly string[] | undefined;
  /** Programs that must be ready before this one starts. */
  readonly needs: readonly ProgramName[];
  /** An input that does not exist yet, such as "the pod network". A running program is left running. */
  readonly waitingFor?: string | undefined;
  readonly probe: Probe;
}
