// Each server writes its switches into one ConfigMap, and reads the others'. A server that is down keeps its last word.
// The ConfigMap is first made when some server has a switch.
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { unlessExists } from '../../base/clients/kubernetes.ts';
import type { ConfigMap } from '../../base/clients/kubernetes-types.ts';
import { Mirror } from '../../base/clients/kubernetes-watch.ts';
import { jsonIn } from '../../base/data.ts';
import { loop, runTasks, type Task } from '../../base/tasks.ts';
import { HOUR } from '../../base/time.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Member } from '../../runtime/members.ts';
import { SYSTEM_CONFIG_MAPS } from '../../runtime/roster.ts';
import { switchesIn } from '../../runtime/switches.ts';
import { onceApiAnswers } from '../../runtime/when.ts';

const NAME = 'server-switches';
const FIX =
  'Give every server the same value and run "holdfast config reload" there, or set it in a ClusterConfig. A server that has not said is down, or runs 0.1; remove one that is lost for good.';

type Entries = Readonly<Record<string, string>>;
type Server = Pick<Member, 'name' | 'publicKey' | 'firstKey'>;

interface Word {
  readonly name: string;
  /** Undefined for a server that has not said. */
  readonly switches: readonly string[] | undefined;
}

const entrySchema = z.object({ key: z.string(), switches: z.array(z.string()) });

function keyOf({ firstKey, publicKey }: Server): string {
  return firstKey ?? publicKey;
}

/** What an earlier server of the same name wrote does not count. */
export function wordOf(server: Server, entries: Entries = {}): Word {
  const entry = entrySchema.safeParse(jsonIn(entries[server.name] ?? '')).data;
  return { name: server.name, switches: entry?.key === keyOf(server) ? entry.switches : undefined };
}

/**
 * A switch takes effect once all have it, and ends once any is known to lack it. Silence changes nothing, or a server
 * that joins would bring back what a replacement has taken over.
 */
function agree(words: readonly Word[], before: readonly string[]): { agreed: string[]; disputes: string[] } {
  const [agreed, disputes]: [string[], string[]] = [[], []];
  for (const each of new Set(words.flatMap(({ switches = [] }) => switches))) {
    const named = (has: boolean | undefined): string =>
      words.flatMap(({ name, switches }) => (switches?.includes(each) === has ? [name] : [])).join(', ');
    const [having, lacking, silent] = [named(true), named(false), named(undefined)];
    if (!lacking && (!silent || before.includes(each))) {
      agreed.push(each);
    } else {
      const rest = `${lacking && `, but not on ${lacking}`}${silent && `, and ${silent} has not said`}`;
      disputes.push(`"${each}" is set on ${having}${rest}`);
    }
  }
  return { agreed: agreed.sort(), disputes };
}

export function agreeingOnSwitches(context: NodeContext): Task {
  const { api, node, cluster, config, members, agreed, problems } = context;
  const published = new Mirror<ConfigMap, Entries>(api, {
    path: SYSTEM_CONFIG_MAPS,
    fieldSelector: `metadata.name=${NAME}`,
    watchSeconds: 300,
    project: ({ data }) => data ?? {},
  });
  const on = [config, members, published];
  const deciding = loop({ name: "the servers' switches", interval: HOUR, on }, async () => {
    const { name } = node.value;
    const others = members.servers.filter((server) => server.name !== name);
    if (!members.find(name) || (others.length > 0 && !published.synced)) {
      return;
    }
    const own = { name, switches: switchesIn(config.value) };
    const saved = cluster.value.agreedSwitches ?? [];
    const now = agree([own, ...others.map((each) => wordOf(each, published.items.get(NAME)))], agreed.value ?? saved);
    if (!isDeepStrictEqual(now.agreed, agreed.value)) {
      agreed.set(now.agreed);
    }
    const message = `the servers differ, so this is not in force for the cluster: ${now.disputes.join('; ')}`;
    problems.set('servers-differ', now.disputes.length > 0 ? { severity: 'warning', message, fix: FIX } : undefined);
    if (!isDeepStrictEqual(now.agreed, saved)) {
      await context.updateCluster({ agreedSwitches: now.agreed });
    }
  });
  const telling = loop({ name: "telling this server's switches", interval: HOUR, on }, async (signal) => {
    const [self, entries] = [members.find(node.value.name), published.items.get(NAME)];
    const switches = switchesIn(config.value);
    if (!self || !published.synced || isDeepStrictEqual(entries ? wordOf(self, entries).switches : [], switches)) {
      return;
    }
    const data = { [self.name]: JSON.stringify({ key: keyOf(self), switches }) };
    // If another server makes it first, the watch starts the next pass.
    await (entries
      ? api.patch(`${SYSTEM_CONFIG_MAPS}/${NAME}`, { data }, { signal })
      : unlessExists(api.create(SYSTEM_CONFIG_MAPS, { metadata: { name: NAME }, data }, { signal })));
  });
  return (signal) => runTasks(signal, [deciding, onceApiAnswers(context, published.run, telling)]);
}
