import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { runCommand } from '../../base/command.ts';
import { Failure } from '../../base/errors.ts';
import { exists } from '../../base/files.ts';
import { waitFor } from '../../base/retry.ts';
import { MINUTE } from '../../base/time.ts';
import { macOf } from '../addresses.ts';
import { inCgroups } from '../cgroups.ts';
import type { Boot, Site } from '../driver.ts';
import { applyLink, eachNetwork, portOf } from '../hub/network.ts';
import { sharedStore } from '../layout.ts';
import { imagePath } from './image.ts';
import { NETWORK_FOLDER, writeNetworkFiles } from './network-files.ts';
import { CONTROL_SOCKET, masterCommand } from './ssh.ts';

const DISK = 'disk.qcow2';
const CONSOLE = 'console.log';
const FIRST_SSH_PORT = 2200;

const KVM = ['-accel', 'kvm', '-cpu', 'host', '-smp', '2'];
/** With icount the guest's clock slows while it is busy, or Kubernetes' own time-outs would fire. That takes one processor. */
const EMULATION = [
  ...['-accel', 'tcg,thread=single,tb-size=2047', '-icount', 'shift=0,sleep=on', '-smp', '1'],
  ...['-cpu', 'qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,+aes,+pclmulqdq'],
];

/** Some hosts have a /dev/kvm with no processor support behind it, on which a stock kernel never boots. */
async function hasKvm(): Promise<boolean> {
  return (await exists('/dev/kvm')) && /\b(vmx|svm)\b/.test(await readFile('/proc/cpuinfo', 'utf8'));
}

async function qemuCommand({ lab, wiring }: Site): Promise<string[]> {
  const shares = Object.entries({ shared: lab.shared, store: sharedStore(), network: NETWORK_FOLDER });
  const cards = Array.from({ length: wiring.networks }, (_, network) => [
    ...['-netdev', `tap,id=net${network},ifname=${portOf(wiring, network)},script=no,downscript=no`],
    ...['-device', `virtio-net-pci,netdev=net${network},mac=${macOf(network, wiring.serial)},romfile=`],
  ]);
  return [
    ...['qemu-system-x86_64', ...((await hasKvm()) ? KVM : EMULATION), '-machine', 'q35', '-m', '3072'],
    // A reboot ends QEMU, as it ends a node in namespaces, and the hub starts it again.
    ...['-nodefaults', '-display', 'none', '-no-reboot', '-qmp', 'stdio', '-device', 'virtio-rng-pci'],
    ...['-drive', `file=${DISK},if=virtio,discard=unmap`],
    ...['-smbios', `type=11,value=io.systemd.credential:system.hostname=${wiring.name}`],
    ...['-chardev', `file,id=console,path=${CONSOLE},append=on`, '-serial', 'chardev:console'],
    ...['-chardev', `socket,id=ssh,host=127.0.0.1,port=${FIRST_SSH_PORT + wiring.serial},server=on,wait=off`],
    ...['-device', 'virtio-serial-pci', '-device', 'virtserialport,chardev=ssh,name=lab'],
    ...shares.flatMap(([tag, path]) => [
      '-virtfs',
      `local,path=${path},mount_tag=${tag},security_model=none,readonly=on`,
    ]),
    ...cards.flat(),
  ];
}

/** It ends with the hub, and with the node's cgroups. */
function launch({ folder, cgroups }: Site, argv: readonly string[]): ChildProcess {
  const entered = inCgroups(
    cgroups.map((each) => each.folder),
    argv,
  );
  return spawn('setpriv', ['--pdeathsig', 'KILL', ...entered], { cwd: folder });
}

export async function boot(site: Site): Promise<Boot> {
  const { folder, wiring } = site;
  await mkdir(join(folder, NETWORK_FOLDER), { recursive: true });
  await writeNetworkFiles(site);
  await rm(join(folder, CONTROL_SOCKET), { force: true });
  if (!(await exists(join(folder, DISK)))) {
    await runCommand(['qemu-img', 'create', '-q', '-f', 'qcow2', '-b', imagePath(), '-F', 'raw', join(folder, DISK)]);
  }
  const taps = eachNetwork(wiring.networks, (network) => [
    `tuntap add ${portOf(wiring, network)} mode tap`,
    `link set ${portOf(wiring, network)} up`,
  ]);
  await runCommand(['ip', '-batch', '-'], { input: taps });
  await applyLink(wiring);

  const child = launch(site, await qemuCommand(site));
  // QEMU's monitor greets once it listens, and tells of events only after this command.
  child.stdin?.on('error', () => {}).write('{"execute":"qmp_capabilities"}\n');
  const monitor = createInterface({ input: child.stdout as NodeJS.ReadableStream });
  const greeted = once(monitor, 'line');
  let isRebooting = false;
  monitor.on('line', (line) => {
    isRebooting ||= JSON.parse(line).data?.reason === 'guest-reset';
  });
  return { child, bringUp: () => greeted.then(() => connect(site, child)), isRebooting: () => isRebooting };
}

async function connect(site: Site, qemu: ChildProcess): Promise<number> {
  const { folder, wiring } = site;
  const master = launch(site, masterCommand(FIRST_SSH_PORT + wiring.serial));
  const what = `${wiring.name} to boot (see ${join(folder, CONSOLE)})`;
  await waitFor({ what, timeout: 30 * MINUTE, interval: 200 }, async () => {
    if (master.exitCode !== null || master.signalCode !== null) {
      // The connection also ends with QEMU, whose own end then says why.
      await once(qemu, 'close', { signal: AbortSignal.timeout(5000) }).catch(() => {});
      throw new Failure(`${wiring.name} takes no commands`);
    }
    return exists(join(folder, CONTROL_SOCKET));
  });
  return qemu.pid as number;
}
