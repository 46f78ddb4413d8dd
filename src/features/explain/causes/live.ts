import type { Cause } from '../cause.ts';

/** Only `doctor` finds these: they are states of a node that no log line shows. */
export const LIVE: readonly Cause[] = [
  {
    id: 'unit-stopped',
    severity: 'fault',
    role: 'follows',
    title: 'A service that this node needs is not running',
    fix: 'Start it with "systemctl start". If it was not stopped on purpose, its journal says who stopped it.',
    leadsTo: ['api-server-unreachable', 'etcd-unreachable', 'daemon-silent'],
  },
  {
    id: 'process-frozen',
    severity: 'fault',
    role: 'stops',
    title: 'A node component is stopped by a signal or a debugger',
    fix: 'Resume it with "kill -CONT PID", or kill it so that it is started afresh.',
    leadsTo: ['runtime-unresponsive', 'pleg-unhealthy', 'program-unhealthy', 'daemon-silent'],
  },
  {
    id: 'program-unhealthy',
    severity: 'fault',
    role: 'symptom',
    title: 'The holdfast daemon finds a program not ready',
    fix: 'Read "holdfast status", and "holdfast logs" for that program.',
    leadsTo: ['api-unreachable', 'node-not-ready', 'loop-failing', 'api-server-unreachable', 'etcd-unreachable'],
  },
  {
    id: 'api-unreachable',
    severity: 'fault',
    role: 'symptom',
    title: 'The holdfast daemon cannot reach the Kubernetes API',
    fix: 'Check that port 6443 of the servers is open to this node, and run "holdfast validate" on a server.',
    leadsTo: ['loop-failing', 'api-server-unreachable', 'server-unreachable'],
  },
  {
    id: 'node-not-ready',
    severity: 'fault',
    role: 'symptom',
    title: 'Kubernetes calls this node NotReady',
    fix: 'Read "holdfast logs kubelet".',
  },
  {
    id: 'loop-failing',
    severity: 'fault',
    role: 'symptom',
    title: 'The holdfast daemon keeps failing at one of its jobs',
    fix: 'Mend what the error names. "holdfast logs daemon" has every attempt.',
  },
  {
    id: 'daemon-silent',
    severity: 'fault',
    role: 'symptom',
    title: "This node's holdfast daemon does not answer, so nothing is probed or mended",
    fix: 'See "systemctl status holdfast" and "journalctl -u holdfast".',
  },
  {
    id: 'node-unreachable',
    severity: 'fault',
    title: "A node's daemon does not answer",
    fix: 'Check that the machine is up and that port 6440 is open to it, then run "holdfast doctor" there. Only if the machine is gone for good, run "holdfast node remove".',
    leadsTo: ['etcd-quorum-lost', 'server-unreachable'],
  },
  {
    id: 'server-unreachable',
    severity: 'warning',
    title: "This node's balancer cannot use one of the API servers",
    fix: 'Requests go to the others meanwhile. Run "holdfast doctor" on that server.',
  },
  {
    id: 'preflight-problem',
    severity: 'warning',
    title: 'The host does not meet a preflight check',
    fix: 'Each line of evidence ends with its own fix.',
  },
];
