// The hub keeps one connection to each VM, and every command is a session of it.
import { shellWord } from '../../base/text.ts';

/** In the node's folder. It is named from there, since a socket's path must be short. */
export const CONTROL_SOCKET = 'ssh.sock';

const SSH = ['ssh', '-F', '/dev/null', '-q', '-S', CONTROL_SOCKET];

/** To be run in the node's folder. The port is QEMU's own, on the hub's loopback, so there is no key to check. */
export function masterCommand(port: number): string[] {
  const trust = ['-o', 'StrictHostKeyChecking=no', '-o', 'UserKnownHostsFile=/dev/null', '-o', 'BatchMode=yes'];
  // The other key exchanges take an emulated processor seconds.
  return [...SSH, ...trust, '-o', 'KexAlgorithms=curve25519-sha256', '-M', '-N', '-p', String(port), 'root@127.0.0.1'];
}

export function sshCommand(folder: string, argv: readonly string[], hasTerminal = false): string[] {
  const line = argv.map(shellWord).join(' ');
  // Without the hub's connection, ssh would try one of its own.
  const options = ['-o', 'ProxyCommand=false', hasTerminal ? '-t' : '-T'];
  return ['env', `--chdir=${folder}`, ...SSH, ...options, 'root@node', `exec ${line}`];
}
