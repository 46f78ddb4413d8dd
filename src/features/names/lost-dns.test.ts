import { expect, test } from 'vitest';
import { lostServers } from './lost-dns.ts';

test('only a server that sees a majority holds others to be lost', () => {
  const servers = [{ name: 'a' }, { name: 'b' }, { name: 'c' }];
  expect(lostServers(servers, ['a', 'b'])).toEqual([{ name: 'c' }]);
  expect(lostServers(servers, ['a'])).toEqual([]);
  expect(lostServers(servers.slice(0, 2), ['a'])).toEqual([]);
});
