import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { type Browser, chromium, type Page } from 'playwright-core';
import { findProgram } from '../../src/base/command.ts';
import { HOLDFAST } from './cli.ts';
import { eventually } from './eventually.ts';
import type { TestLab } from './lab.ts';

/** The path of a program on PATH. */
export async function which(program: string): Promise<string> {
  const found = await findProgram(program, process.env.PATH);
  if (found === undefined) {
    throw new Error(`${program} is not on PATH`);
  }
  return found;
}

/** The Chromium named by $CHROMIUM, or else the one on PATH. */
export async function launchChromium(): Promise<Browser> {
  const executablePath = process.env.CHROMIUM ?? (await which('chromium'));
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}

/** Waits until the text of an element matches. */
export function shows(page: Page, selector: string, wanted: RegExp, timeout?: number): Promise<void> {
  const check = async (): Promise<void> => {
    const text = await page.locator(selector).innerText();
    if (!wanted.test(text)) {
      throw new Error(`${selector} does not match ${wanted}:\n${text}`);
    }
  };
  return eventually(check, timeout === undefined ? {} : { timeout });
}

/** Gives a port here that leads to a port on a lab node's loopback, since the browser runs outside the lab. */
export async function relayTo(lab: TestLab, node: string, port: string): Promise<number> {
  const relay = `process.stdin.pipe(net.connect(${port}, '127.0.0.1')).on('close', () => process.exit()).pipe(process.stdout)`;
  const listener = createServer((socket) => {
    const argv = [HOLDFAST, 'lab', 'exec', `--name=${lab.files.name}`, node, '--', 'node', '-e', relay];
    const child = spawn(process.execPath, argv, { stdio: ['pipe', 'pipe', 'ignore'] });
    child.stdin.on('error', () => socket.destroy());
    socket.on('error', () => child.stdin.end());
    socket.pipe(child.stdin);
    child.stdout.pipe(socket);
  });
  await once(listener.listen(0, '127.0.0.1').unref(), 'listening');
  return (listener.address() as AddressInfo).port;
}
