import { runCommand } from '../../base/command.ts';
import { HOUR } from '../../base/time.ts';
import { pkiFiles } from '../../runtime/pki/files.ts';
import type { Installed } from '../../runtime/store/installed.ts';
import { ETCD_URL } from './program.ts';

/** Runs etcdctl against this host's etcd. */
export function etcdctl(installed: Installed, args: readonly string[], timeout: number = HOUR): Promise<string> {
  const leaf = pkiFiles.leaf('etcd-client');
  const connection = [
    `--endpoints=${ETCD_URL}`,
    `--cacert=${pkiFiles.authority('etcd')}`,
    `--cert=${leaf}`,
    `--key=${leaf}`,
  ];
  return runCommand([installed.binary('etcdctl'), ...args, ...connection], { timeout });
}
