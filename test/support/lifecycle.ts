// What the tests of backups, restores, upgrades and renewals share.
import { expect } from 'vitest';
import type { Node } from '../../src/base/clients/kubernetes-types.ts';
import type { ComponentName, Versions } from '../../src/model/config/components.ts';
import { eventually } from './eventually.ts';
import type { TestLab } from './lab.ts';
import type { TestNode } from './node.ts';

export const STATE = '/var/lib/holdfast';

/** A script that starts a command, and kills it as soon as the condition holds. It fails if the command ends first. */
export function killWhen(command: string, condition: string): string {
  return `
    ${command} >&2 &
    pid=$!
    until ${condition}; do kill -0 $pid; sleep 0.01; done
    kill -KILL $pid
    code=0; wait $pid || code=$?
    test $code = 137`;
}

/** Conditions for `killWhen`, in the order in which a restore or a recovery meets them. */
export const REBUILD_MOMENTS = {
  planned: `[ -e ${STATE}/journal/rebuild.json ]`,
  settingAside: `grep -qs '"set aside"' ${STATE}/journal/rebuild.json`,
  writingIdentity: `grep -qs '"identity"' ${STATE}/journal/rebuild.json`,
  unpacking: `[ -d ${STATE}/etcd/restoring ]`,
  editing: 'systemctl is-active --quiet holdfast-etcd-restore',
  launching: `grep -qs '"launch"' ${STATE}/journal/rebuild.json`,
  launched: 'systemctl is-active --quiet holdfast',
} as const;

/** Each Node's kubelet and container runtime, as in "v1.34.3 containerd://1.7.24". */
export async function reportedVersions(lab: TestLab): Promise<string[]> {
  const { items } = await lab.get<{ items: Node[] }>('nodes');
  return items.map(({ status }) => `${status?.nodeInfo?.kubeletVersion} ${status?.nodeInfo?.containerRuntimeVersion}`);
}

export const CURRENT_RELEASE: string = `${STATE}/releases/current`;

/** Makes another holdfast on a node: a copy of a build, edited by a sed script. Gives the command that runs it. */
export async function anotherBuild(
  node: TestNode,
  name: string,
  edit: string,
  from = `${CURRENT_RELEASE}/dist`,
): Promise<string> {
  await node.run(['sh', '-ec', 'cp -r "$1" "$2"; sed -i "$3" "$2"/*.js', 'copy', from, `/root/${name}`, edit]);
  return `${CURRENT_RELEASE}/bin/node /root/${name}/cli.js`;
}

/** Puts a copy of a component in a node's own store under another version, after a script has changed its programs. */
export async function anotherVersion(
  node: TestNode,
  component: ComponentName,
  version: string,
  script = '',
): Promise<void> {
  const { versions } = await node.json<{ versions: Versions }>(`cat ${STATE}/node.json`);
  const pins = Object.entries({ ...versions, [component]: version }).map((entry) => entry.join('='));
  await node.run(`
    mkdir -p /root/own/${component}/${version}/bin; cd /root/own/${component}/${version}/bin
    ln -s /opt/holdfast/store/${component}/${versions[component]}/bin/* .
    ${script}
    holdfast components fetch ${pins.join(' ')} --from /root/own
    test -d ${STATE}/store/${component}/${version}`);
}

/** Nodes share their host's clock. With these variables libfaketime moves one process's, by an offset such as "+30d". */
export async function movedClock(node: TestNode, offset: string): Promise<string> {
  const library = await node.run('ls /usr/lib/*/faketime/libfaketimeMT.so.1');
  return `LD_PRELOAD=${library} FAKETIME=${offset} FAKETIME_DONT_FAKE_MONOTONIC=1`;
}

async function setDaemonClock(node: TestNode, offset: string | undefined): Promise<void> {
  const dropIn = offset === undefined ? '' : `[Service]\nEnvironment=${await movedClock(node, offset)}\n`;
  await node.write('/run/systemd/system/holdfast.service.d/clock.conf', dropIn);
  await node.run('systemctl daemon-reload; systemctl restart holdfast');
}

/** With its clock wrong, a daemon must say so and leave its certificates alone. The clock is then put right. */
export async function expectClockDiagnosed(node: TestNode, offset: string, words: RegExp): Promise<void> {
  const leaves = (): Promise<string> => node.run(`sha256sum ${STATE}/pki/*.pem`);
  const before = await leaves();
  await setDaemonClock(node, offset);
  await eventually(async () => expect((await node.attempt('holdfast certs list')).stdout).toMatch(words));
  await setDaemonClock(node, undefined);
  expect(await leaves()).toBe(before);
}
