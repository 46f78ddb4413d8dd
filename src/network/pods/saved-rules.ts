import { runCommand } from '../../host/command.ts';

export interface SavedRule {
  readonly table: string;
  /** As `iptables -S` prints it. */
  readonly text: string;
}

/** Takes the output of `iptables-save`. */
function parseSavedRules(saved: string): SavedRule[] {
  const rules: SavedRule[] = [];
  let table = '';
  for (const [, name, text] of saved.matchAll(/^(?:\*(\w+)|(-A .*))$/gm)) {
    table = name ?? table;
    if (text) {
      rules.push({ table, text });
    }
  }
  return rules;
}

/** The rules of every table, for the price of one process. */
export async function readSavedRules(program: 'iptables' | 'ip6tables' = 'iptables'): Promise<SavedRule[]> {
  return parseSavedRules(await runCommand([`${program}-save`]));
}
