import { expect } from 'vitest';
import { eventually } from '../eventually.ts';
import type { TestNode } from '../node.ts';

// A loop is called failing only after 45 s.
export const patience = { timeout: 90_000, interval: 1000 };

export function expectFailure(node: TestNode, command: string, ...words: RegExp[]): Promise<void> {
  return eventually(async () => {
    const { code, stdout } = await node.attempt(`holdfast ${command}`);
    for (const word of words) {
      expect(stdout).toMatch(word);
    }
    expect(code).toBe(1);
  }, patience);
}

export async function expectNamedByAll(server: TestNode, node: TestNode, words: string): Promise<void> {
  await expectFailure(node, 'status', new RegExp(`Fault: .*${words}`));
  await expectFailure(node, 'doctor', new RegExp(`Root cause: .*${words}`));
  await expectFailure(server, 'validate', new RegExp(`${node.name}: .*${words}`));
}

export async function expectAllWell(server: TestNode): Promise<void> {
  const validation = await server.attempt('holdfast validate --wait 60s');
  expect(validation.code, validation.stdout).toBe(0);
}
