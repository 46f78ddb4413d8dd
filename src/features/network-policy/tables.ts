import { createHash } from 'node:crypto';
import { findProgram, runCommand, tryCommand } from '../../base/command.ts';
import type { Chain, Ruleset } from './compile.ts';

export const NFT_FIX = 'Install the package nftables, or set networkPolicy.enabled to false on the servers.';

const NAME = 'holdfast-policy';
const TABLES = [`inet ${NAME}`, `bridge ${NAME}`];
/** Adding first makes the deletion succeed whether or not the table is there. */
const DELETION = TABLES.flatMap((table) => [`add table ${table}`, `delete table ${table}`]);

async function transact(lines: readonly string[]): Promise<void> {
  await runCommand(['nft', '-f', '-'], { input: `${lines.join('\n')}\n` });
}

function textOf(chain: Chain | undefined): string {
  return chain?.rules.join('\n') ?? '';
}

function digestOf(ruleset: Ruleset): string {
  // The name of any other chain is a digest already, and stands in one of these.
  const fixed = [...ruleset].filter(([name]) => !name.includes('-'));
  return createHash('sha256').update(JSON.stringify(fixed)).digest('hex').slice(0, 24);
}

/** Each table has a chain whose one comment says which rules it holds. */
async function isSealed(digest: string): Promise<boolean> {
  const { stdout } = await tryCommand(['nft', '--terse', TABLES.map((table) => `list chain ${table} seal`).join('; ')]);
  return stdout.split(digest).length > TABLES.length;
}

/** The node's two tables. Each change is one transaction, which sends only the chains that differ. */
export class Tables {
  #held: { readonly ruleset: Ruleset; readonly digest: string } | undefined;
  /** Older kernels let go of a chain only after the transaction that took away the last jump to it. */
  #unused: readonly string[] = [];

  async write(ruleset: Ruleset): Promise<void> {
    const digest = digestOf(ruleset);
    if (digest === this.#held?.digest) {
      return;
    }
    const before = this.#held?.ruleset;
    // After a failure, all is written anew.
    this.#held = undefined;
    if (before || !(await isSealed(digest))) {
      const unused = [...(before?.keys() ?? [])].filter((name) => !ruleset.has(name));
      const changed = [...ruleset].filter(([name, chain]) => textOf(chain) !== textOf(before?.get(name)));
      await transact([
        ...(before
          ? []
          : [...DELETION, ...TABLES.flatMap((table) => [`add table ${table}`, `add chain ${table} seal`])]),
        ...(before ? this.#unused : [])
          .filter((name) => !ruleset.has(name))
          .map((name) => `delete chain inet ${NAME} ${name}`),
        ...changed.flatMap(([name, { family, priority, rules }]) => {
          const chain = `${family} ${NAME} ${name}`;
          const hook = priority === undefined ? '' : ` { type filter hook ${name} priority ${priority}; }`;
          return [
            before?.has(name) ? `flush chain ${chain}` : `add chain ${chain}${hook}`,
            ...rules.map((rule) => `add rule ${chain} ${rule}`),
          ];
        }),
        ...unused.map((name) => `flush chain inet ${NAME} ${name}`),
        ...TABLES.flatMap((table) => [
          `flush chain ${table} seal`,
          `add rule ${table} seal return comment "${digest}"`,
        ]),
      ]);
      this.#unused = unused;
    }
    this.#held = { ruleset, digest };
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

export async function presentTables(): Promise<string[]> {
  const listing = (await findProgram('nft')) ? (await tryCommand(['nft', 'list', 'tables'])).stdout.split('\n') : [];
  return TABLES.filter((table) => listing.includes(`table ${table}`));
}

export async function removeTables(): Promise<void> {
  if ((await presentTables()).length > 0) {
    await transact(DELETION);
  }
}
