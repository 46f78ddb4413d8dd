import { expect, test } from 'vitest';
import { tryCommand } from '../../base/command.ts';
import { guardFor } from './releases.ts';

/** What the guard would run, where the new daemon's start ends with this code. */
async function commandsOf(release: string, code: number): Promise<string> {
  const stubs = ['ln', 'mv', 'touch', 'rm', 'nft'].map((name) => `${name}() { echo ${name} "$@"; }`);
  const script = [...stubs, `systemctl() { echo "$1"; return ${code}; }`, guardFor(release)].join('\n');
  return (await tryCommand(['sh', '-c', script, 'guard', 'current', release, 'former', 'mark'])).stdout;
}

test('the rules of network policies go once release 0.1 runs again, and only then', async () => {
  expect(await commandsOf('0.1.0-0123456789ab', 0)).toMatch(
    /restart\nstop\nnft .*delete table inet holdfast-policy.*delete table bridge .*\nrm .*network-policy\.json\n$/,
  );
  expect(await commandsOf('0.1.0-0123456789ab', 1)).toMatch(
    /restart\ntouch mark\nln -sfn former .*\nmv .*\nrestart\n$/,
  );
  expect(await commandsOf('0.2.1-0123456789ab', 0)).toMatch(/^ln .*\nmv .*\nrestart\n$/);
});
