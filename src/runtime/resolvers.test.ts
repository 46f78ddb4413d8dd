import { expect, test } from 'vitest';
import { forwardRule, parseNameServers, relayedServers } from './resolvers.ts';

test.each([
  ['nameserver 192.0.2.53 # office\nnameserver 192.0.2.54', '192.0.2.53 192.0.2.54', []],
  ['nameserver 127.0.1.1\nnameserver ::1\nnameserver 192.0.2.53', '192.0.2.11:6453 192.0.2.53', ['127.0.1.1', '::1']],
  ['nameserver fe80::1%eth0', '192.0.2.11:6453', ['fe80::1%eth0']],
  ['search example.org\nnameserver }\n#nameserver 192.0.2.53', '192.0.2.11:6453', ['127.0.0.1']],
])('CoreDNS is given only servers that a pod can reach, and the daemon asks the rest: %j', (text, targets, relayed) => {
  const servers = parseNameServers(text);
  expect(forwardRule(servers, '192.0.2.11')).toContain(`forward . ${targets} {`);
  expect(relayedServers(servers)).toEqual(relayed);
});
