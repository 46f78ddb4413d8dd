import { ports } from '../../../src/model/ports.ts';
import { pkiFiles } from '../../../src/runtime/pki/files.ts';
import type { TestLab } from '../lab.ts';
import { SERVERS } from './cluster.ts';

export const HAPROXY_UNIT = 'lab-haproxy';

/** The same checks as the API balancer's: /readyz over verified TLS each second, one miss, and connections closed. */
export async function startHaproxy(lab: TestLab, node: string, bind: string): Promise<void> {
  const checks = `check check-ssl verify required verifyhost kubernetes ca-file ${pkiFiles.authority('cluster')}`;
  const servers = await Promise.all(
    SERVERS.map(async (name) => `  server ${name} ${await lab.node(name).address()}:${ports.api}`),
  );
  const config = `listen api
  bind ${bind}
  mode tcp
  balance leastconn
  option redispatch 1
  option httpchk GET /readyz
  timeout connect 1500ms
  timeout check 1400ms
  timeout client 1h
  timeout server 1h
  default-server ${checks} inter 1s fall 1 rise 1 on-marked-down shutdown-sessions
${servers.join('\n')}
`;
  await lab.node(node).write('/root/haproxy.cfg', config);
  await lab.node(node).run(`systemd-run --unit=${HAPROXY_UNIT} haproxy -f /root/haproxy.cfg`);
}
