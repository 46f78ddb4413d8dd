import type { Command } from 'commander';
import { BadInput, Failure } from '../../../base/errors.ts';
import { nameCopies } from '../../../base/input.ts';
import type { Asker } from '../../../runtime/cli/asker.ts';
import { recordEvent } from '../../../runtime/events.ts';
import { type Flag, flagsOf, type Invocation, spell } from '../invocation.ts';
import { holds, OFFERS } from '../offered.ts';

/** The help names a file so. A flag that is added later is thus refused until `OFFERS` says whose file it is. */
const NAMES_A_FILE = /\b(file|path|folder|dir)s?\b\.*[>\]]?$/;

/** On the node, before a command from another machine runs: refuses what is not offered, and records an act. */
export async function guard(asker: Asker, command: Command, invocation: Invocation): Promise<void> {
  const { path, options, operands } = invocation;
  const offer = OFFERS.get(path);
  if (!offer || holds(offer.staysHere, options)) {
    throw new BadInput(`this node does not run "holdfast ${path}" for another machine`);
  }
  const isAskers = ({ option, value = '' }: Flag): boolean =>
    offer.output && option.long === '--output' ? value === '-' : Object.hasOwn(asker.files, value);
  const stray =
    flagsOf(invocation).find(
      (flag) => flag.value !== undefined && NAMES_A_FILE.test(flag.option.flags) && !isAskers(flag),
    )?.value ?? operands.find((_, index) => NAMES_A_FILE.test(command.registeredArguments[index]?.name() ?? ''));
  if (stray !== undefined) {
    throw new BadInput(`the file ${stray} did not come with the command`, { fix: 'Run it on the node.' });
  }
  nameCopies(asker.files);
  if (holds(offer.looks, options)) {
    return;
  }
  if (asker.looksOnly) {
    throw new Failure(`while the API is down, ${asker.name} may only look`, {
      fix: 'Use a kubeconfig from "sudo holdfast kubeconfig" on a server.',
    });
  }
  const shown = { ...invocation, operands: offer.secretArguments ? [] : operands };
  const words = spell(shown, ({ value }) => [value && Object.hasOwn(asker.files, value) ? asker.files[value] : value]);
  const message = `ran "holdfast ${words.filter((word) => word !== '--').join(' ')}"`;
  await recordEvent({ component: 'remote', action: 'ran', message, requestedBy: asker.name });
}
