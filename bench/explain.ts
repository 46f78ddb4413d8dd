// Speed and memory of `holdfast explain` on large journals and hostile files, beside `grep -E`.
import { mkdtemp, open, rm, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { runCommand, tryCommand } from '../src/base/command.ts';
import { HOLDFAST } from '../test/support/cli.ts';
import { printMarkdown, timed } from './support/measure.ts';

const MB = 1e6;
const GREP_FOR = 'swap on|cgroup driver|x509|address already in use|no space left|Out of memory|PLEG is not|table full';
const REPORT_MEMORY =
  'data:text/javascript,process.on("exit",()=>console.error("peak",process.resourceUsage().maxRSS))';

/** A busy node. Of every ten lines, one is an error that the catalogue does not know and one is known noise. */
function messages(clock: string, id: string): string[] {
  const kubelet = (level: string, text: string): string => `kubelet[812]: ${level}0304 ${clock}.482913     812 ${text}`;
  const containerd = (text: string): string =>
    `containerd[640]: time="2025-03-04T${clock}.482913004Z" level=info msg="${text}"`;
  const pod = `shop/web-${id.slice(0, 9)}`;
  return [
    kubelet(
      'I',
      `reconciler_common.go:251] "operationExecutor.VerifyControllerAttachedVolume started for volume \\"kube-api-access\\" (UniqueName: \\"kubernetes.io/projected/${id}\\")" pod="${pod}"`,
    ),
    containerd(`CreateContainer within sandbox \\"${id}\\" for container &ContainerMetadata{Name:web,Attempt:0,}`),
    `systemd[1]: Started cri-containerd-${id}.scope - libcontainer container ${id}.`,
    containerd(`StartContainer for \\"${id}\\" returns successfully`),
    kubelet(
      'I',
      `kubelet.go:2453] "SyncLoop (PLEG): event for pod" pod="${pod}" event={"Type":"ContainerStarted","Data":"${id}"}`,
    ),
    kubelet(
      'E',
      `prober.go:104] "Probe errored" err="command exited with ${id.length}" probeType="Readiness" pod="${pod}"`,
    ),
    `systemd[1]: run-containerd-runc-k8s.io-${id}-runc.Xq3fTz.mount: Deactivated successfully.`,
    `kernel: cni0: port 7(veth${id.slice(0, 8)}) entered disabled state`,
    kubelet('I', `scope.go:117] "RemoveContainer" containerID="${id}"`),
    `sshd[2210]: Accepted publickey for deploy from 192.0.2.14 port 50412 ssh2: ED25519 SHA256:${id.slice(0, 43)}`,
  ];
}

async function writeJournal(path: string, size: number): Promise<void> {
  const file = await open(path, 'w');
  for (let written = 0, round = 0; written < size; ) {
    const lines: string[] = [];
    for (const end = round + 500; round < end; round++) {
      const clock = new Date(round * 100).toISOString().slice(11, 19);
      const id = (Math.imul(round, 0x9e3779b1) >>> 0).toString(16).padStart(8, '0').repeat(8);
      lines.push(...messages(clock, id).map((message) => `Mar 04 ${clock} node1 ${message}\n`));
    }
    written += (await file.write(lines.join(''))).bytesWritten;
  }
  await file.write('Mar 04 23:59:59 node1 kernel: nf_conntrack: table full, dropping packet\n');
  await file.close();
}

async function explain(path: string): Promise<{ seconds: number; peak: string; answer: string }> {
  let said = '';
  const milliseconds = await timed(async () => {
    const argv = [process.execPath, '--import', REPORT_MEMORY, HOLDFAST, 'explain', path];
    const { stdout, stderr } = await tryCommand(argv, { timeout: 300_000 });
    said = stdout + stderr;
  });
  const peak = `${Math.round(Number(/peak (\d+)/.exec(said)?.[1]) / 1024)} MiB`;
  const answer = /^(?:error|Skipped|Root cause).*/m.exec(said)?.[0].replaceAll(path, 'FILE') ?? 'no fault';
  return { seconds: milliseconds / 1000, peak, answer };
}

const folder = await mkdtemp(join(tmpdir(), 'holdfast-bench-'));
const path = join(folder, 'input');
try {
  const sizes: string[][] = [];
  for (const size of [100 * MB, 300 * MB, 1000 * MB]) {
    await writeJournal(path, size);
    const megabytes = (await stat(path)).size / MB;
    const { seconds, peak, answer } = await explain(path);
    if (!answer.includes('connection tracking')) {
      throw new Error(`the fault on the last line was missed: ${answer}`);
    }
    const grep = (await timed(() => runCommand(['grep', '-E', '--count', GREP_FOR, path]))) / 1000;
    const speed = (time: number): string => `${time.toFixed(1)} s, ${Math.round(megabytes / time)} MB/s`;
    sizes.push([`${Math.round(megabytes)} MB`, speed(seconds), peak, speed(grep)]);
  }
  printMarkdown(['Journal', '`explain`', 'Peak memory', '`grep -E`, 8 phrases'], sizes);
  const hostile: string[][] = [];
  for (const [name, script] of Object.entries({
    'empty file': 'true',
    '100 MB of random bytes': 'head -c 100M /dev/urandom',
    'one line of 100 MB': "head -c 100M /dev/zero | tr '\\0' x",
    'gzip of 400 MB of one short line': 'yes | head -c 400M | gzip',
  })) {
    await runCommand(['sh', '-c', `${script} > "$0"`, path]);
    const { seconds, peak, answer } = await explain(path);
    hostile.push([name, `${seconds.toFixed(1)} s`, peak, answer]);
  }
  console.log();
  printMarkdown(['Input', 'Time', 'Peak memory', 'Answer'], hostile);
} finally {
  await rm(folder, { recursive: true });
}
