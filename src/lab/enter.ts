import { join } from 'node:path';
import { type CommandOptions, type CommandResult, SYSTEM_PATH, tryCommand } from '../base/command.ts';
import { Failure } from '../base/errors.ts';
import { waitFor } from '../base/retry.ts';
import { MINUTE } from '../base/time.ts';
import { paths } from '../model/paths.ts';
import { driverFor } from './driver.ts';
import { type Lab, SHARED_IN_NODE } from './layout.ts';
import { describeLab, findNode } from './protocol.ts';

const ENVIRONMENT: Readonly<Record<string, string>> = {
  PATH: `${SYSTEM_PATH}:${SHARED_IN_NODE}/bin`,
  HOME: '/root',
  USER: 'root',
  LANG: 'C.UTF-8',
  // A first-level "bash -c" takes a socket on its standard input for a remote login, and runs the host's ~/.bashrc.
  SHLVL: '1',
  CONTAINERD_ADDRESS: paths.containerdSocket,
};

/** The command line that runs `argv` as root in a node. */
export async function enterNode(
  lab: Lab,
  name: string,
  argv: readonly string[],
  env: Readonly<Record<string, string>> = {},
  hasTerminal = false,
): Promise<string[]> {
  const state = await describeLab(lab);
  const { pid, power } = findNode(state.nodes, name);
  if (pid === undefined) {
    throw power === 'on'
      ? new Failure(`${name} is rebooting`, { fix: 'Try again in a moment.' })
      : new Failure(`${name} is powered off`, { fix: `Start it with "holdfast lab poweron ${name}".` });
  }
  const variables = Object.entries({ ...ENVIRONMENT, ...env }).map(([key, value]) => `${key}=${value}`);
  const clean = ['env', '--ignore-environment', '--chdir=/root', ...variables, ...argv];
  return driverFor(state).enter(join(lab.nodes, name), pid, clean, hasTerminal);
}

/** Runs a command in a node and gives its result whatever its exit code. */
export async function tryInNode(
  lab: Lab,
  name: string,
  argv: readonly string[],
  { env, ...options }: CommandOptions = {},
): Promise<CommandResult> {
  const what = `"${argv.join(' ').slice(0, 120)}" on ${name}`;
  return tryCommand(await enterNode(lab, name, argv, env), options).catch((cause: unknown) => {
    // The message would otherwise quote the wrappers in place of the command.
    throw cause instanceof Failure ? new Failure(cause.message.replace(/"(sh -c|env) .*"/s, what), { cause }) : cause;
  });
}

/** Runs a command in a node and gives its standard output. A failure carries the command's last words. */
export async function runInNode(
  lab: Lab,
  name: string,
  argv: readonly string[],
  options: CommandOptions = {},
): Promise<string> {
  const { code, stdout, stderr } = await tryInNode(lab, name, argv, options);
  if (code !== 0) {
    const said = (stderr.trim() || stdout.trim()).split('\n').slice(-40).join('\n');
    const how = code === undefined ? 'was killed' : `failed with exit code ${code}`;
    throw new Failure(`"${argv.join(' ').slice(0, 120)}" ${how} on ${name}${said ? `:\n${said}` : ''}`);
  }
  return stdout;
}

/** An orderly reboot. Returns when the node takes commands again. */
export async function rebootNode(lab: Lab, name: string): Promise<void> {
  const before = await describeLab(lab);
  const timeout = 3 * MINUTE * driverFor(before).slowness;
  const { code, stderr } = await tryInNode(lab, name, ['systemctl', 'reboot'], { timeout });
  // Any other end is that of a command which the shutdown cut short.
  if (code === 1 && /inhibit/i.test(stderr)) {
    throw new Failure(`${name} refused to reboot: ${stderr.trim()}`);
  }
  await waitFor({ what: `${name} to reboot`, timeout, interval: 100 }, async () => {
    return findNode((await describeLab(lab)).nodes, name).boots > findNode(before.nodes, name).boots;
  });
}
