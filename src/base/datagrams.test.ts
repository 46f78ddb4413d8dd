import type { Socket } from 'node:dgram';
import { EventEmitter } from 'node:events';
import { afterAll, beforeAll, beforeEach, expect, test, vi } from 'vitest';
import { shareDatagrams } from './datagrams.ts';

let now = 0;
beforeAll(() => {
  vi.useFakeTimers({ toFake: ['setTimeout'] });
  vi.spyOn(performance, 'now').mockImplementation(() => now);
});
afterAll(() => void vi.useRealTimers());
beforeEach(() => {
  vi.runAllTimers();
  now += 1000;
});

/** A port on which each datagram takes a millisecond. Each has 512 bytes, and so takes 1 KiB of room. */
function port(): { socket: EventEmitter; heard: string[]; send(address: string, count?: number): void } {
  const socket = new EventEmitter();
  const heard: string[] = [];
  shareDatagrams(socket as Socket, (_, { address }) => {
    heard.push(address);
    now++;
  });
  const packet = Buffer.alloc(512);
  const send = (address: string, count = 1): void => {
    for (let sent = 0; sent < count; sent++) {
      socket.emit('message', packet, { address });
    }
  };
  return { socket, heard, send };
}

test('below a third of the time, no datagram waits', () => {
  const { heard, send } = port();
  for (let sent = 1; sent <= 1000; sent++) {
    send('peer');
    expect(heard).toHaveLength(sent);
    now += 2.5;
  }
});

test('a flood gets 10 ms in 30 and 256 KiB of room, and another sender is heard in the next shift', () => {
  const { heard, send } = port();
  send('flood', 50_000);
  send('peer');
  vi.advanceTimersByTime(19);
  expect(heard).toHaveLength(10);
  vi.advanceTimersByTime(1);
  expect([heard.length, heard.indexOf('peer')]).toEqual([20, 11]);
  vi.runAllTimers();
  expect(heard).toHaveLength(10 + 256 + 1);
});

test('many flooding addresses leave room for a newcomer, and any number fill a bounded room', () => {
  const { heard, send } = port();
  for (let sender = 0; sender < 500; sender++) {
    send(`flood${sender}`, 300);
  }
  send('peer');
  for (let sender = 0; sender < 50_000; sender++) {
    send(`forged${sender}`);
  }
  vi.runAllTimers();
  expect(heard.indexOf('peer')).toBe(10 + 500);
  expect(heard.length).toBeLessThan(16_384);
});

test('what waits for a socket that has closed is dropped', () => {
  const { socket, heard, send } = port();
  send('flood', 100);
  socket.emit('close');
  vi.runAllTimers();
  expect(heard).toHaveLength(10);
});
