import { generateKeyPairSync } from 'node:crypto';
import { expect, test } from 'vitest';
import { redact, redactDocument } from './redact.ts';

const SECRET = 's3cr3tValue0123456789';
const KEY = generateKeyPairSync('ec', { namedCurve: 'P-256' })
  .privateKey.export({ type: 'sec1', format: 'pem' })
  .toString();
const KEY_LINES = KEY.trim().split('\n').slice(1, -1);

test.each([
  `kubeadm join api:6443 --token ${SECRET} --v=2`,
  `k3s agent --token=${SECRET}`,
  `kubeadm join --certificate-key ${SECRET}`,
  `holdfast gossip run --key ${SECRET}`,
  `K3S_TOKEN=${SECRET} sh`,
  `AWS_SECRET_ACCESS_KEY=${SECRET}`,
  `Authorization: Bearer ${SECRET}`,
  `curl -H "authorization: basic ${SECRET}"`,
  `  password: ${SECRET}`,
  `password = "two words ${SECRET}"`,
  `msg="config {\\"Password\\":\\"${SECRET}\\"}"`,
  `{"auth": "${SECRET}"}`,
  `proxy http://user:${SECRET}@proxy.test:3128`,
  `mysql://root:p@ss${SECRET}@tcp(db:3306)/k3s`,
  `client-key-data: ${SECRET}`,
  `saw eyJhbGciOiJFUzI1NiJ9.eyJzdWIiOiJhIn0.${SECRET} today`,
  `holdfast join hf1.${SECRET}${SECRET}.abcd`,
  `K10${'a'.repeat(64)}::server:${SECRET}`,
])('removes the secret from %s', (line) => {
  expect(redact(line)).not.toContain(SECRET);
});

test('removes a bootstrap token, and a known secret that has no shape', () => {
  expect(redact('using abcdef.0123456789abcdef and opensesame', ['opensesame'])).toBe('using [removed] and [removed]');
});

test.each([
  KEY,
  JSON.stringify({ note: KEY }),
  KEY.replace(/^/gm, 'Mar 04 10:00:00 node1 sh[5]: '),
  KEY.replaceAll('\n', '#012'),
])('removes every line of a private key, and keeps the count of lines', (text) => {
  const redacted = redact(text);
  expect(KEY_LINES.filter((line) => redacted.includes(line))).toEqual([]);
  expect(redacted.split('\n')).toHaveLength(text.split('\n').length);
});

test.each([
  'failed to validate token: 401 Unauthorized',
  'err="[invalid bearer token, service account token has been invalidated]"',
  'could not find a JWS signature in the cluster-info ConfigMap for token ID "a1b2c3"',
  `Started cri-containerd-${'0123456789abcdef'.repeat(4)}`,
  '--authorization-mode=Node,RBAC --anonymous-auth=false --tls-private-key-file=/etc/a.key',
])('leaves %s', (line) => {
  expect(redact(line)).toBe(line);
});

test('a document loses its comments, its environment and its secret keys, however they are written', () => {
  const document = `# ${SECRET}\nname: a\ntoken: |\n  ${SECRET}\nenv:\n  - name: ANY\n    value: ${SECRET}\nenvironment: {B: ${SECRET}}\n`;
  expect(redactDocument(document)).not.toContain(SECRET);
  expect(redactDocument(document)).toContain('name: ANY');
  expect(redactDocument(`token: [${SECRET}`)).not.toContain(SECRET);
});

test.each(['a', 'token', 'token="', '--a-', '://a:', 'eyJaaaaaaaa-', 'A'])(
  'a long run of %j is read in good time',
  (unit) => {
    expect(redact(`${KEY.split('\n')[0]}\n${unit.repeat(200_000 / unit.length)}!\nend!`)).toContain('end!');
  },
);
