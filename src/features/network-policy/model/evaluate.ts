// Reads the compiled chains of pods, ports and peers as nftables would, and fails on what nftables would refuse.
import type { Ruleset } from '../compile.ts';
import type { Connection } from './spec.ts';

const LOOK_UP =
  /^(?:meta l4proto (\w+) )?ct (original ip saddr|reply ip saddr|reply proto-src) (?:vmap )?\{ (.+) \} ?(.*)$/;
const OTHER_RANGE = /^ct (original|reply) ip saddr != ([\d.]+)\.0\/24 return$/;

function numberOf(text: string): number {
  return text.split('.').reduce((total, part) => total * 256 + Number(part), 0);
}

function verdictOf(rule: string, { from, to, protocol, port }: Connection): string | undefined {
  const [, side, prefix] = OTHER_RANGE.exec(rule) ?? [];
  if (prefix) {
    return (side === 'original' ? from : to).startsWith(`${prefix}.`) ? undefined : 'return';
  }
  const [, only, key, elements, verdict] = LOOK_UP.exec(rule) ?? [];
  if (!elements) {
    return rule;
  }
  const value = key === 'reply proto-src' ? port : numberOf(key === 'original ip saddr' ? from : to);
  const hits = elements.split(', ').flatMap((element) => {
    const [range = '', mapped = verdict] = element.split(' : ');
    const [first = 0, last = first] = range.split('-').map(numberOf);
    return first <= value && value <= last ? [mapped] : [];
  });
  if (hits.length > 1) {
    throw new Error(`elements overlap in: ${rule}`);
  }
  return only && only !== protocol.toLowerCase() ? undefined : hits[0];
}

/** Whether a chain lets a connection pass, and how many rules that took. */
export function evaluate(ruleset: Ruleset, chain: string, connection: Connection): { passes: boolean; steps: number } {
  for (const [index, rule] of (ruleset.get(chain)?.rules ?? []).entries()) {
    const verdict = verdictOf(rule, connection);
    if (verdict === 'return' || verdict === 'drop') {
      return { passes: verdict === 'return', steps: index + 1 };
    }
    if (verdict) {
      const { passes, steps } = evaluate(ruleset, verdict.replace('goto ', ''), connection);
      return { passes, steps: steps + index + 1 };
    }
  }
  throw new Error(`"${chain}" is no chain, or gives no verdict`);
}
