import { runCommand } from '../../host/command.ts';

export interface SavedRule {
  readonly table: string;
  /** As `iptables -S` prints it. */
  readonly text: string;
  readonly packets: number;
}

/** Takes the output of `iptables-save --counters`. */
export function parseSavedRules(saved: string): SavedRule[] {
  const rules: SavedRule[] = [];
  let table = '';
  for (const [, name, packets, text] of saved.matchAll(/^(?:\*(\w+)|\[(\d+):\d+\] (-A .*))$/gm)) {
    table = name ?? table;
    if (text) {
      rules.push({ table, text, packets: Number(packets) });
    }
  }
  return rules;
}

/** The rules of every table, for the price of one process. */
export async function readSavedRules(program: 'iptables' | 'ip6tables' = 'iptables'): Promise<SavedRule[]> {
  return parseSavedRules(await runCommand([`${program}-save`, '--counters']));
}
