import type { Alive, Message } from '../wire/messages.ts';
import type { Pings } from './pings.ts';
import { HELPERS, timing } from './settings.ts';
import type { View } from './view.ts';

/** `trouble` is what the outcome says of the prober's own health: helpers that stay silent count against it. */
export type ProbeResult = (answered: boolean, trouble: number) => void;

function speaks(member: Alive, version: number): boolean {
  return (member.versions[1] ?? 0) >= version;
}

/** SWIM's probe: a ping, and if that goes unanswered, pings through helpers and over TCP. Tells whether it began. */
export function probe(view: View, pings: Pings, target: Alive, preface: Message[], done: ProbeResult): boolean {
  let nacksExpected = 0;
  const ping = pings.expect(target.name, timing.probeInterval * (view.health + 1), (answered, nacks) => {
    escalation.cancel();
    const missed = nacksExpected > 0 ? Math.max(0, nacksExpected - nacks) : 1;
    done(answered, answered ? -1 : missed);
  });
  if (!ping) {
    return false;
  }
  const { sequence, name, sender } = ping;
  const escalation = view.environment.after(timing.probeTimeout, () => {
    if (!pings.isPending(sequence)) {
      return;
    }
    for (const helper of view.members.pick(HELPERS, name)) {
      const wantsNack = speaks(helper, 4);
      nacksExpected += wantsNack ? 1 : 0;
      view.environment.send(helper.endpoint, [
        { kind: 'indirectPing', sequence, name, target: target.endpoint, wantsNack, sender },
      ]);
    }
    if (speaks(target, 3)) {
      view.environment.request(target.endpoint, ping, timing.probeInterval, (reply) => {
        if (!(reply instanceof Error) && reply.kind === 'ack' && reply.sequence === sequence) {
          pings.onAnswer(reply);
        }
      });
    }
  });
  view.sendWithRumours(target.endpoint, [...preface, ping]);
  return true;
}
