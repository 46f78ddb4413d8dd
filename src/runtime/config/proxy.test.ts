import { expect, test } from 'vitest';
import { proxyInForce } from './proxy.ts';

const [A, B] = ['http://a:1', 'http://b:2'];

test.each([
  [{}, {}, { noProxy: [] }],
  [{}, { HTTPS_PROXY: A }, { https: A, noProxy: [] }],
  [{}, { https_proxy: 'a:1', HTTPS_PROXY: B }, { https: A, noProxy: [] }],
  [{}, { https_proxy: '', HTTP_PROXY: A, NO_PROXY: 'x, .y z,' }, { http: A, https: A, noProxy: ['x', '.y', 'z'] }],
  [{}, { ALL_PROXY: A, https_proxy: B }, { http: A, https: B, noProxy: [] }],
  [{}, { all_proxy: 'socks5://a:1' }, { noProxy: [] }],
  [{ http: A }, { HTTPS_PROXY: B, NO_PROXY: 'x' }, { http: A, https: A, noProxy: [] }],
  [{ noProxy: ['y'] }, { HTTPS_PROXY: B, NO_PROXY: 'x' }, { https: B, noProxy: ['y'] }],
])('the config %j in the environment %j', (configured, env, wanted) => {
  expect(proxyInForce(configured, env)).toEqual(wanted);
});
