import { createHash } from 'node:crypto';
import { deleteNftTables, deletionOf, findNftTables, runNft } from '../../base/clients/packet-rules.ts';
import { tryCommand } from '../../base/command.ts';
import type { Chain, Ruleset } from './compile.ts';
import { removeLatch } from './latch.ts';

export const NFT_FIX = 'Install the package nftables, or set networkPolicy.enabled to false on the servers.';

const NAME = 'holdfast-policy';
const TABLES = [`inet ${NAME}`, `bridge ${NAME}`];
export const DELETION: readonly string[] = deletionOf(TABLES);

function textOf(chain: Chain | undefined): string {
  return chain?.rules.join('\n') ?? '';
}

function digestOf(ruleset: Ruleset): string {
  // The name of any other chain is a digest already, and stands in one of these.
  const fixed = [...ruleset].filter(([name]) => !name.includes('-'));
  return createHash('sha256').update(JSON.stringify(fixed)).digest('hex').slice(0, 24);
}

/** A new table's first chain and rule get the handles 1 and 2. */
const CREATION = TABLES.flatMap((table) => [
  `add table ${table}`,
  `add chain ${table} intact`,
  `add rule ${table} intact return`,
]);

/** An empty chain, whose name says which rules the tables hold. */
function sealOf(digest: string): string {
  return `chain inet ${NAME} seal-${digest}`;
}

/** A trial run of taking the marks away. A listing would read every set, and cost as much as they are large. */
async function isSealed(digest: string): Promise<boolean> {
  const trial = [`delete ${sealOf(digest)}`, ...TABLES.map((table) => `delete rule ${table} intact handle 2`)];
  return (await tryCommand(['nft', '--check', trial.join('; ')])).code === 0;
}

function chainChanges(before: Ruleset | undefined, after: Ruleset): string[] {
  return [...after].flatMap(([name, wanted]) => {
    if (textOf(wanted) === textOf(before?.get(name))) {
      return [];
    }
    const chain = `${wanted.family} ${NAME} ${name}`;
    const hook =
      wanted.priority === undefined ? '' : ` { type filter hook ${wanted.hook ?? name} priority ${wanted.priority}; }`;
    const rules = wanted.rules.map((rule) => `add rule ${chain} ${rule}`);
    return [before?.has(name) ? `flush chain ${chain}` : `add chain ${chain}${hook}`, ...rules];
  });
}

interface Held {
  readonly ruleset: Ruleset;
  readonly digest: string;
  /** Emptied chains. Older kernels let go of one only after the transaction that took away the last jump to it. */
  readonly unused: readonly string[];
}

/** The node's two tables. Each change is one transaction, which sends only the chains that differ. */
export class Tables {
  #held: Held | undefined;

  async write(ruleset: Ruleset): Promise<void> {
    const [before, digest] = [this.#held, digestOf(ruleset)];
    if (digest === before?.digest) {
      return;
    }
    // After a failure, all is written anew.
    this.#held = undefined;
    const notWanted = (names: Iterable<string> = []): string[] => [...names].filter((name) => !ruleset.has(name));
    const unused = notWanted(before?.ruleset.keys());
    if (before || !(await isSealed(digest))) {
      await runNft([
        ...(before ? [`delete ${sealOf(before.digest)}`] : [...DELETION, ...CREATION]),
        ...notWanted(before?.unused).map((name) => `delete chain inet ${NAME} ${name}`),
        ...chainChanges(before?.ruleset, ruleset),
        ...unused.map((name) => `flush chain inet ${NAME} ${name}`),
        `add ${sealOf(digest)}`,
      ]);
    }
    this.#held = { ruleset, digest, unused };
  }

  /** Whether something else has taken away what was written. The next write then puts all of it back. */
  async noticeLoss(): Promise<boolean> {
    const isLost = this.#held !== undefined && !(await isSealed(this.#held.digest));
    if (isLost) {
      this.#held = undefined;
    }
    return isLost;
  }
}

export function presentTables(): Promise<string[]> {
  return findNftTables(TABLES);
}

export async function removeTables(): Promise<void> {
  await removeLatch();
  await deleteNftTables(TABLES);
}
