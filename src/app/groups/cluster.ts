import type { CommandEntry } from '../../runtime/cli/entry.ts';

export const commands: readonly CommandEntry[] = [
  {
    name: 'init',
    summary: 'make this host the first server of a new cluster',
    load: () => import('../../features/enrolment/commands/init.ts'),
  },
  {
    name: 'join',
    summary: 'add this host to a cluster',
    load: () => import('../../features/enrolment/commands/join.ts'),
  },
  {
    name: 'token',
    summary: 'create, list and revoke join tokens',
    load: () => import('../../features/enrolment/commands/token.ts'),
  },
  {
    name: 'certs',
    summary: "list or renew this node's certificates",
    load: () => import('../../features/certificates/commands/certs.ts'),
  },
  {
    name: 'daemon',
    summary: "run this node's daemon, as holdfast.service does",
    load: () => import('../commands/daemon.ts'),
  },
];
