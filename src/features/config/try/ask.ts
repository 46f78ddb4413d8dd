// Each program is started so that it reads its flags and its file, and ends before it opens a port or writes data.
import { writeFile } from 'node:fs/promises';
import { parse as parseToml } from 'smol-toml';
import { parse as parseYaml } from 'yaml';
import { tryCommand } from '../../../base/command.ts';
import { readIfExists } from '../../../base/files.ts';
import { withScratchFolder } from '../../../base/scratch.ts';
import { SECOND } from '../../../base/time.ts';
import { paths } from '../../../model/paths.ts';
import type { Program, ProgramName } from '../../../model/program.ts';
import { droppedKeys, NO_PORT, type Objection, objectionsIn } from './objections.ts';

export interface Answer {
  readonly objections: readonly Objection[];
  /** Its config as it understood it, with the defaults, if it can write that. */
  readonly understood?: unknown;
  /** The flags that it has, if it objects to one. */
  readonly flags?: readonly string[];
}

/** These go last, so that they win over the user's. */
function stoppersIn(folder: string): Partial<Record<ProgramName, string[]>> {
  const unservable = [`--secure-port=${NO_PORT}`, `--cert-dir=${folder}`];
  return {
    // Its checks beyond the flags' types come after it has opened its log files.
    etcd: ['--version'],
    // These three have no dry run. They check all settings together, and list what else is wrong beside the port.
    'kube-apiserver': unservable,
    'kube-controller-manager': unservable,
    kubelet: [`--port=${NO_PORT}`],
    'kube-scheduler': ['--secure-port=0', `--write-config-to=${folder}/understood`],
    'kube-proxy': [`--write-config-to=${folder}/understood`],
    containerd: ['config', 'dump'],
  };
}

/** Undefined if the program could not be run, or did not end by itself. */
export function ask(program: Program): Promise<Answer | undefined> {
  return withScratchFolder(`${paths.run}/try-`, (folder) => askIn(folder, program)).catch(() => undefined);
}

async function askIn(folder: string, { name, command, files, environment }: Program): Promise<Answer | undefined> {
  const stoppers = stoppersIn(folder)[name];
  if (!stoppers) {
    return undefined;
  }
  const [path, text = ''] = Object.entries(files).find(([each]) => command.includes(`--config=${each}`)) ?? [];
  const copy = `${folder}/config`;
  await writeFile(copy, text);
  const argv = [...command.map((word) => (word === `--config=${path}` ? `--config=${copy}` : word)), ...stoppers];
  // The daemon's socket to systemd is not the program's to speak on.
  const options = { env: { ...environment, NOTIFY_SOCKET: '' }, cwd: '/', timeout: 12 * SECOND };
  const { code, stdout, stderr } = await tryCommand(argv, options);
  if (code === undefined) {
    return undefined;
  }
  const objections = objectionsIn(name, code !== 0, stderr.replaceAll(copy, path ?? copy));
  if (objections.some(({ kind }) => kind === 'flag')) {
    const help = await tryCommand([...command.slice(0, 1), '--help'], options);
    return { objections, flags: `${help.stdout}\n${help.stderr}`.match(/(?<=^ +(-\w, )?--)[\w.-]+/gm) ?? [] };
  }
  if (name === 'containerd' && code === 0) {
    const understood = parseToml(stdout, { integersAsBigInt: 'asNeeded' });
    return { objections: droppedKeys(parseToml(text), understood), understood };
  }
  return { objections, understood: parseYaml((await readIfExists(`${folder}/understood`)) ?? '') };
}
