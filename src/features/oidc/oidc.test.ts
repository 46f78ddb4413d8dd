import { expect, test } from 'vitest';
import { findUnfit, withoutServerSettings } from '../../runtime/config/cluster-spec.ts';
import { parseConfig } from '../../runtime/config/load.ts';
import { selfSigned } from '../../runtime/pki/sign.ts';
import { bindingsFor } from './roles.ts';

const { cert, key } = selfSigned('provider');
const oidc = { issuer: 'https://id.example.com/realms/a', clientId: 'kubernetes' };
const read = (config: object) => parseConfig(JSON.stringify(config), 'config.yaml');

test.each([
  [{ issuer: 'http://id.example.com' }, 'https://'],
  [{ issuer: 'https://id.example.com?a' }, 'no login, query'],
  [{ issuer: 'https://id.example.com/.well-known/openid-configuration' }, 'the issuer itself'],
  [{ clientId: undefined }, 'clientId'],
  [{ certificateAuthority: '/etc/ssl/ca.crt' }, 'in PEM'],
  [{ certificateAuthority: `${cert}${key}` }, 'nothing else'],
  [{ usernamePrefix: '' }, 'usernamePrefix'],
  [{ roles: { staff: '../view' } }, 'ClusterRole'],
])('bad setting %# is refused', async (change, why) => {
  await expect(read({ oidc: { ...oidc, ...change } })).rejects.toThrow(why);
});

test("the API server's own flags for it are taken, but not beside it", async () => {
  const programs = { 'kube-apiserver': { extraArgs: { '--oidc_issuer_url': oidc.issuer } } };
  await read({ programs });
  await expect(read({ oidc, programs })).rejects.toThrow('cannot go with');
});

test('a ClusterConfig may hold it, for servers alone', () => {
  const spec = { oidc: { ...oidc, certificateAuthority: cert, roles: { 'ops@example.com': 'view' } } };
  expect(findUnfit('cluster', spec)).toEqual([]);
  expect(findUnfit('worker', spec)).not.toEqual([]);
  expect(withoutServerSettings(spec)).toEqual({});
});

test("each role is bound to the provider's groups, which are never the cluster's own", () => {
  expect(bindingsFor({ 'system:masters': ['view'], staff: ['view', 'edit'] })).toMatchObject([
    { roleRef: { name: 'view' }, subjects: [{ name: 'oidc:system:masters' }, { name: 'oidc:staff' }] },
    { roleRef: { name: 'edit' }, subjects: [{ name: 'oidc:staff' }] },
  ]);
});
