import { expect } from 'vitest';
import type { TestNode } from './node.ts';

/** A join that the server admits, and that then fails on the host before it has a node.json. */
export async function failAfterAdmission(host: TestNode, token: string): Promise<void> {
  const obstacle = '/var/lib/holdfast/pki/kube-proxy.pem';
  await host.run(['mkdir', '-p', '-m', '700', obstacle]);
  expect((await host.attempt(['holdfast', 'join', '--timeout=1s', token])).stderr).toContain(
    `cannot write ${obstacle}`,
  );
  await host.run(['rmdir', obstacle]);
}
