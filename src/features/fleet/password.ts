import { createInterface } from 'node:readline';
import { Writable } from 'node:stream';
import { readInput } from '../../base/input.ts';
import { serializer } from '../../base/tasks.ts';
import type { SshOptions } from './ssh.ts';

/** Undefined if the user gives none. */
async function askUnseen(question: string): Promise<string | undefined> {
  const output = new Writable({ write: (_chunk, _encoding, done) => done() });
  const terminal = createInterface({ input: process.stdin, output, terminal: true });
  process.stderr.write(question);
  const answer = await new Promise<string>((resolve) => {
    terminal.once('SIGINT', () => {
      terminal.close();
      process.kill(process.pid, 'SIGINT');
    });
    terminal.once('close', () => resolve(''));
    terminal.once('line', resolve);
  });
  terminal.close();
  process.stderr.write('\n');
  return answer || undefined;
}

/** How ssh and sudo get their answers. A password that was typed for one host is tried first on the next. */
export async function waysToAsk(passwordFile: string | undefined): Promise<Pick<SshOptions, 'inTurn' | 'password'>> {
  const inTurn = process.stdin.isTTY ? serializer() : undefined;
  if (passwordFile !== undefined) {
    const [password] = (await readInput(passwordFile, 4096)).split('\n');
    return { inTurn, password: async (_, refused) => (refused === undefined ? password : undefined) };
  }
  let typed: string | undefined;
  const ask = async (destination: string, refused?: string): Promise<string | undefined> => {
    if (typed === undefined || typed === refused) {
      typed = await askUnseen(`${refused ? 'That was refused. ' : ''}Password for sudo on ${destination}: `);
    }
    return typed;
  };
  return { inTurn, password: inTurn && ((destination, refused) => inTurn(() => ask(destination, refused))) };
}
