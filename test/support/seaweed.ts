// SeaweedFS, a real server that speaks S3.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { S3 } from '@aws-sdk/client-s3';
import { connect } from '../../src/features/backups/s3/client.ts';
import { eventually } from './eventually.ts';

export const KEY = { accessKeyId: 'HOLDFASTTESTKEY', secretAccessKey: 'a/secret+of-the-tests' } as const;
export const CREDENTIALS: string = `[default]\naws_access_key_id = ${KEY.accessKeyId}\naws_secret_access_key = ${KEY.secretAccessKey}\n`;
export const IDENTITIES: string = JSON.stringify({
  identities: [
    { name: 'test', credentials: [{ accessKey: KEY.accessKeyId, secretKey: KEY.secretAccessKey }], actions: ['Admin'] },
  ],
});

/** S3 is at `port`, and the rest at the three after it. Each has gRPC 10,000 higher. The folder holds identities.json. */
export function seaweedArguments(address: string, port: number, volumes = 21): string[] {
  return `server -dir=. -ip=${address} -ip.bind=${address} -master.peers=none -master.telemetry=false
    -s3 -s3.port=${port} -master.port=${port + 1} -volume.port=${port + 2} -filer.port=${port + 3} -s3.port.iceberg=0
    -s3.config=identities.json -s3.localSocket=s3.sock -filer.localSocket=filer.sock
    -volume.max=${volumes} -volume.minFreeSpace=100MiB -master.volumeSizeLimitMB=8192`.split(/\s+/);
}

export interface Seaweed {
  readonly endpoint: string;
  readonly s3: S3;
  stop(): Promise<void>;
}

/** On loopback, with the bucket "backups". A bucket takes up to seven of the volumes. */
export async function startSeaweed(folder: string, volumes?: number): Promise<Seaweed> {
  // Below the ports that the kernel hands out, also with 10,000 added.
  const port = 18_000 + 4 * (process.pid % 1000);
  await mkdir(folder);
  await writeFile(join(folder, 'identities.json'), IDENTITIES);
  const server = spawn('weed', seaweedArguments('127.0.0.1', port, volumes), { cwd: folder, stdio: 'ignore' });
  await once(server, 'spawn');
  const ended = once(server, 'exit');
  const stop = async (): Promise<void> => {
    server.kill('SIGKILL');
    await ended;
    for (const [index, part] of ['s3', 'master', 'volume', 'filer'].entries()) {
      await rm(`/tmp/seaweedfs-${part}-grpc-${port + index + 10_000}.sock`, { force: true });
    }
  };
  const endpoint = `http://127.0.0.1:${port}`;
  const s3 = connect({ endpoint, region: undefined, credentials: KEY, proxy: { http: endpoint, noProxy: ['*'] } });
  try {
    await eventually(() => s3.createBucket({ Bucket: 'backups' }));
    await eventually(() => s3.putObject({ Bucket: 'backups', Key: 'ready', Body: Buffer.alloc(4096) }));
  } catch (error) {
    await stop();
    throw error;
  }
  return { endpoint, s3, stop };
}
