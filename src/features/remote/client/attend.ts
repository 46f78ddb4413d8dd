// Plays the terminal and the disk for one run of a command on a node.
import { once } from 'node:events';
import { BadInput, Failure, messageOf, succeeds } from '../../../base/errors.ts';
import { printable } from '../../../base/text.ts';
import { confirm } from '../../../runtime/cli/output.ts';
import type { Bytes } from '../messages.ts';
import type { Channel } from './channel.ts';
import type { Cluster } from './cluster.ts';
import type { Download } from './files.ts';

export interface Attendant {
  onLine(stream: 'stdout' | 'stderr', line: string): void;
  onSequel?(words: string[]): void;
  onBytes?(message: Bytes): void;
  /** Only for the command that replaces the authority. */
  readonly access?: Pick<Cluster, 'certificateToRenew' | 'renew'> | undefined;
  readonly download?: ((name: string) => Download) | undefined;
}

/** A node's line may be bold, dim or in a colour. All its other control characters are shown, not obeyed. */
export function harmless(line: string): string {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: these are what it looks for
  const parts = line.split(/(\x1b\[(?:1|2|22|3[1239])m)/);
  return parts.map((part, index) => (index % 2 === 1 ? part : printable(part))).join('');
}

/** Gives the command's exit code. */
export async function attend(channel: Channel, attendant: Attendant): Promise<number> {
  // Not awaited, since the node must go on hearing from this end meanwhile.
  const reply = (work: Promise<string | undefined>): void =>
    void work.then(
      (value) => channel.send({ kind: 'reply', value }),
      (cause: unknown) => {
        const fix = cause instanceof Failure ? cause.fix : undefined;
        return channel.send({
          kind: 'reply',
          error: { message: messageOf(cause), fix, bad: cause instanceof BadInput },
        });
      },
    );
  const over = new AbortController();
  let file: Download | undefined;
  try {
    for await (const message of channel.messages()) {
      switch (message.kind) {
        case 'stdout':
        case 'stderr':
          attendant.onLine(message.kind, message.line);
          break;
        case 'confirm': {
          const { question, onlyAtTerminal } = message;
          reply(confirm(question, { onlyAtTerminal, signal: over.signal }).then(() => undefined));
          break;
        }
        case 'file':
          if (!attendant.download) {
            throw new Failure(`${channel.node} sent a file that was not asked for`);
          }
          file = attendant.download(message.name);
          file.saved.catch((error: unknown) => channel.fail(error));
          break;
        case 'content':
          if (file && !file.content.write(message.data, 'base64')) {
            await Promise.race([succeeds(once(file.content, 'drain')), file.saved]);
          }
          break;
        case 'file-end':
          file?.content.end();
          reply(file?.saved ?? Promise.reject(new Failure('no file was sent')));
          break;
        case 'certificate':
        case 'access': {
          const { access } = attendant;
          if (!access) {
            throw new Failure(`${channel.node} asked to change the kubeconfig`, {
              fix: 'Run a rotation without --node. The file was left as it is.',
            });
          }
          reply(
            message.kind === 'access' ? access.renew(message.fresh).then(() => undefined) : access.certificateToRenew(),
          );
          break;
        }
        case 'sequel':
          attendant.onSequel?.(message.words);
          break;
        case 'bytes':
          attendant.onBytes?.(message);
          break;
        case 'exit':
          return message.code;
      }
    }
    throw new Error('the messages ended');
  } finally {
    over.abort();
    // A file that is not whole is removed.
    if (file && !file.content.writableEnded) {
      file.content.destroy();
    }
    await Promise.allSettled([file?.saved, channel.close()]);
  }
}
