import { expect, test } from 'vitest';
import { type Member, MemberBook } from './members.ts';

const worker: Member = { name: 'worker1', role: 'worker', address: '10.0.0.1', generation: 5, publicKey: 'AAAA' };

function open(write = async (_saved: { members: readonly Member[] }): Promise<void> => {}): MemberBook {
  return new MemberBook({ write, read: async () => undefined, remove: async () => {} }, [worker]);
}

test('a newer address wins, whether it comes by gossip or by the roster', async () => {
  const book = open();
  await book.learnAddress('worker1', '10.0.0.2', 6);
  await book.learnAddress('worker1', '10.0.0.9', 6);
  await book.setRoster([worker]);
  expect(book.find('worker1')?.address).toBe('10.0.0.2');
  await book.setRoster([{ ...worker, address: '10.0.0.3', generation: 7 }]);
  expect(book.find('worker1')?.address).toBe('10.0.0.3');
});

test('a successor does not inherit the address, and gossip adds nobody', async () => {
  const book = open();
  await book.setRoster([{ ...worker, publicKey: 'BBBB', address: '10.0.0.4', generation: 1 }]);
  await book.learnAddress('stranger', '10.0.0.5', 9);
  expect(book.list.map(({ address }) => address)).toEqual(['10.0.0.4']);
});

test('a write that failed is made again, though nothing has changed since', async () => {
  const written: (readonly Member[])[] = [];
  let full = true;
  const book = open(async ({ members }) => {
    if (full) {
      throw new Error('disk full');
    }
    written.push(members);
  });
  await expect(book.setRoster([])).rejects.toThrow('disk full');
  full = false;
  await book.setRoster([]);
  await book.setRoster([]);
  expect(written).toEqual([[]]);
});
