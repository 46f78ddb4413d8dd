// Where a built-in chain of iptables turns away whatever is left. Rules are spelt as `iptables -S` prints them.

/** The target of a rule that has no condition. */
function targetOfAll(rule: string): string | undefined {
  return /^-A \S+ (?:-m comment --comment (?:"(?:[^"\\]|\\.)*"|\S+) )?-j (\S+)(?: --reject-with \S+)?$/.exec(rule)?.[1];
}

export function rulesOf(chain: string, listing: readonly string[]): string[] {
  return listing.filter((rule) => rule.startsWith(`-A ${chain} `));
}

/**
 * The index among the chain's rules of the first that refuses every packet, or -1. A jump counts only if the refusal
 * is the first thing behind it, as with ufw: to go in front of a longer chain would pass by its other rules too.
 */
export function findCatchAll(chain: string, listing: readonly string[]): number {
  const refuses = (target: string | undefined): boolean => target === 'DROP' || target === 'REJECT';
  return rulesOf(chain, listing)
    .map(targetOfAll)
    .findIndex((target) => target && (refuses(target) || refuses(targetOfAll(rulesOf(target, listing)[0] ?? ''))));
}

/** Whether a packet that no rule names is turned away. */
export function isClosed(chain: string, listing: readonly string[]): boolean {
  return listing.includes(`-P ${chain} DROP`) || findCatchAll(chain, listing) >= 0;
}

/** The commands that put a jump last among the rules that packets reach, so that the host's own come first. */
export function placeJump(chain: string, jump: string, listing: readonly string[]): string[] {
  const rule = `-A ${chain} ${jump}`;
  const present = rulesOf(chain, listing).indexOf(rule);
  const catchAll = findCatchAll(chain, listing);
  if (catchAll < 0) {
    return present < 0 ? [rule] : [];
  }
  const insertion = `-I ${chain} ${catchAll + 1} ${jump}`;
  if (present < 0) {
    return [insertion];
  }
  return present > catchAll ? [`-D ${chain} ${jump}`, insertion] : [];
}
