// Runs inside a lab node: round-trip time and throughput through each given port, as JSON.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { type ClientHttp2Session, connect } from 'node:http2';
import { monotonic, SECOND } from '../../src/base/time.ts';
import { pkiFiles } from '../../src/runtime/pki/files.ts';
import { median } from '../support/measure.ts';

export interface Load {
  readonly microseconds: number;
  readonly megabytesPerSecond: number;
}

const [leafFile = '', ...ports] = process.argv.slice(2);
const pem = readFileSync(leafFile);
const tls = { ca: readFileSync(pkiFiles.authority('cluster')), cert: pem, key: pem };
const WINDOW = 8 * 1024 * 1024;

async function open(port: string): Promise<ClientHttp2Session> {
  const session = connect(`https://127.0.0.1:${port}`, { ...tls, settings: { initialWindowSize: WINDOW } });
  await once(session, 'connect');
  session.setLocalWindowSize(WINDOW);
  return session;
}

async function fetchSize(session: ClientHttp2Session, path: string): Promise<number> {
  let size = 0;
  for await (const chunk of session.request({ ':path': path, accept: 'application/vnd.kubernetes.protobuf, */*' })) {
    size += (chunk as Buffer).length;
  }
  return size;
}

async function measure(port: string): Promise<Load> {
  const sessions = await Promise.all([open(port), open(port), open(port)]);
  const times: number[] = [];
  for (const session of sessions) {
    for (let count = 0; count < 200; count++) {
      const start = monotonic();
      await fetchSize(session, '/livez/ping');
      times.push(monotonic() - start);
    }
  }
  const start = monotonic();
  let bytes = 0;
  const download = async (session: ClientHttp2Session): Promise<void> => {
    while (monotonic() - start < 1.5 * SECOND) {
      const size = await fetchSize(session, '/api/v1/namespaces/default/secrets/large?resourceVersion=0');
      bytes += size;
    }
    session.close();
  };
  await Promise.all(sessions.map(download));
  return { microseconds: median(times) * 1000, megabytesPerSecond: bytes / 1000 / (monotonic() - start) };
}

const loads: Load[] = [];
for (const port of ports) {
  loads.push(await measure(port));
}
console.log(JSON.stringify(loads));
