// A command that an admin sent from another machine runs here as it always does. These are its ties to that machine.
import { once } from 'node:events';
import { Socket } from 'node:net';
import { jsonIn } from '../../base/data.ts';
import { BadInput, Failure } from '../../base/errors.ts';

export const ASKER_VARIABLE = 'HOLDFAST_ASKER';

/** `upgrade --self` runs a later release under an earlier one, so fields may only be added here. */
export interface Asker {
  /** Such as "alice from 192.0.2.7". */
  readonly name: string;
  readonly looksOnly: boolean;
  /** What the asker calls each file that came with the command, by the path of its copy. */
  readonly files: Readonly<Record<string, string>>;
  /** For a status page whose address must outlive this server. */
  readonly secret?: string | undefined;
}

/** Undefined for a command that was typed on this host. */
export const asker = jsonIn(process.env[ASKER_VARIABLE] ?? '') as Asker | undefined;
// A holdfast that this one starts has no such ties.
delete process.env[ASKER_VARIABLE];

interface Reply {
  readonly value?: string | undefined;
  readonly error?: { readonly message: string; readonly fix?: string | undefined; readonly bad: boolean } | undefined;
}

let link: Socket | undefined;

async function tell(message: object): Promise<Socket> {
  link ??= new Socket({ fd: 3 }).unref();
  if (!link.write(`${JSON.stringify(message)}\n`)) {
    await once(link, 'drain');
  }
  return link;
}

/** One question at a time, so the reply is the only line that comes. */
async function readReply(socket: Socket): Promise<Reply> {
  let line = '';
  for await (const text of socket.ref().setEncoding('utf8').iterator({ destroyOnReturn: false })) {
    line += text;
    if (line.endsWith('\n')) {
      socket.unref();
      return JSON.parse(line) as Reply;
    }
  }
  throw new Failure('the machine that asked for this has gone');
}

async function ask(message: object): Promise<string> {
  const { value = '', error } = await readReply(await tell(message));
  if (error) {
    throw new (error.bad ? BadInput : Failure)(error.message, { fix: error.fix });
  }
  return value;
}

/** Returns only if the asker agrees. */
export async function confirmWithAsker(question: string, onlyAtTerminal: boolean | undefined): Promise<void> {
  await ask({ kind: 'confirm', question, onlyAtTerminal });
}

/** Writes a file where the asker's --output says, and gives its path there once it is whole. `name` is for a folder. */
export async function deliver(name: string, content: AsyncIterable<Buffer> | Iterable<Buffer>): Promise<string> {
  const piece = 64 * 1024;
  await tell({ kind: 'file', name });
  for await (const chunk of content) {
    for (let start = 0; start < chunk.length; start += piece) {
      await tell({ kind: 'content', data: chunk.toString('base64', start, start + piece) });
    }
  }
  return ask({ kind: 'file-end' });
}

/** The client certificate of the asker's kubeconfig, if it has one. Fails if that file could not be renewed. */
export async function askForCertificate(): Promise<string | undefined> {
  return (await ask({ kind: 'certificate' })) || undefined;
}

/** Returns once the asker's kubeconfig has these in place of its own. */
export async function handOverAccess(fresh: object): Promise<void> {
  await ask({ kind: 'access', fresh });
}

/** Names a command that only looks, with which the asker goes on at another server if this one is lost. */
export async function ifLostGoOnWith(words: readonly string[]): Promise<void> {
  if (asker) {
    await tell({ kind: 'sequel', words });
  }
}
