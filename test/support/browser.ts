import { type Browser, chromium } from 'playwright-core';
import { findProgram } from '../../src/base/command.ts';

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
