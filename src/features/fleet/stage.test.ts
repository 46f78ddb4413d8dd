import { createHash } from 'node:crypto';
import { mkdir, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer, text } from 'node:stream/consumers';
import { create } from 'tar';
import { expect, onTestFinished, test } from 'vitest';
import { silent } from '../../base/progress.ts';
import { withScratchFolder } from '../../base/scratch.ts';
import { configSchema } from '../../model/config/schema.ts';
import { PINNED_NODE } from '../../runtime/store/installed.ts';
import type { Reached } from './plan.ts';
import type { Connection } from './ssh.ts';
import { Supplies } from './stage.ts';

const [architecture, platform] = process.arch === 'x64' ? ['arm64', 'arm64'] : ['amd64', 'x64'];
const inScratch = (work: (folder: string) => Promise<void>): Promise<void> =>
  withScratchFolder(join(tmpdir(), 'fleet-test-'), work);

async function tarOf(cwd: string, path: string, content: string): Promise<Buffer> {
  await mkdir(join(cwd, path, '..'), { recursive: true });
  await writeFile(join(cwd, path), content);
  return buffer(create({ cwd, gzip: true }, [path]));
}

test("hosts of another architecture get the pinned Node, fetched once, and not this machine's", () =>
  inScratch(async (scratch) => {
    const name = `node-v${PINNED_NODE.official}-linux-${platform}`;
    const archive = await tarOf(scratch, `${name}/bin/node`, 'their Node');
    const sums = `${createHash('sha256').update(archive).digest('hex')}  ${name}.tar.gz\n`;
    let requests = 0;
    const server = createServer(({ url }, response) => {
      requests++;
      response.end(url?.endsWith('.txt') ? sums : archive);
    });
    onTestFinished(() => void server.close());
    await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
    const mirror = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    const reached = { host: { config: configSchema.parse({ components: { mirror } }) }, facts: { architecture } };
    const sent = new Map<string | undefined, string>();
    const call: Connection['call'] = async (_, { lines = [], body } = {}) => {
      sent.set(lines[0], body ? await text(body) : '');
      return '';
    };
    const supplies = new Supplies(scratch);
    for (const folder of ['/one', '/two']) {
      await supplies.bringNode({ call } as Connection, folder, reached as Reached, silent);
      expect(sent.get(`${folder}/node0/bin/node`)).toBe('their Node');
    }
    expect(requests).toBe(2);
  }));

test('a bundle for another architecture, or another file, is refused', () =>
  inScratch(async (scratch) => {
    const bundle = join(scratch, 'bundle');
    const judge = (architecture: string): Promise<void> =>
      new Supplies(scratch).requireFitBundle({ host: { bundle }, facts: { architecture } } as Reached);
    const manifest = JSON.stringify({ format: 1, architecture: 'amd64', origin: '', files: {} });
    await writeFile(bundle, await tarOf(scratch, 'kubernetes/1.34.3/component.json', manifest));
    await judge('amd64');
    await expect(judge('arm64')).rejects.toThrow('is for amd64');
    await writeFile(bundle, 'text');
    await expect(judge('amd64')).rejects.toThrow('is not a bundle');
  }));
