import { join } from 'node:path';
import * as z from 'zod';
import { jsonIn } from '../../base/data.ts';
import { listFolder, readIfExists } from '../../base/files.ts';
import { BRIDGE } from '../pod-network/plan.ts';
import { podKey } from './objects.ts';

/** A pod on this node's bridge. */
export interface Attachment {
  readonly key: string;
  readonly address: string;
  /** The host's end of its veth pair. */
  readonly link: string;
}

/** What libcni writes once a pod's network is made, and before any of its containers starts. */
const resultSchema = z.object({
  cniArgs: z.array(z.tuple([z.string(), z.string()])).default([]),
  result: z.object({
    interfaces: z.array(z.object({ name: z.string() })).default([]),
    ips: z.array(z.object({ address: z.string() })).default([]),
  }),
});

/** Goes by the bridge and not by the network's name, which is another under Multus. */
export function attachmentIn(json: unknown): Attachment | undefined {
  const { cniArgs, result } = resultSchema.safeParse(json).data ?? {};
  const names = result?.interfaces.map(({ name }) => name) ?? [];
  const link = names.find((name) => /^veth[0-9a-f]+$/.test(name));
  const address = result?.ips.map((ip) => /^([\d.]+)\//.exec(ip.address)?.[1]).find(Boolean);
  if (!names.includes(BRIDGE) || !link || !address) {
    return undefined;
  }
  const args = new Map(cniArgs);
  return { key: podKey(args.get('K8S_POD_NAMESPACE') ?? '', args.get('K8S_POD_UID') ?? ''), address, link };
}

/** Returns a function that lists the attachments whose links exist. The runtime's records outlive a reboot. */
export function attachmentReader(folder: string): (links: readonly string[]) => Promise<Attachment[]> {
  const known = new Map<string, Attachment | undefined>();
  return async (links) => {
    const names = new Set(await listFolder(folder));
    for (const name of known.keys()) {
      if (!names.delete(name)) {
        known.delete(name);
      }
    }
    for (const name of names) {
      const json = jsonIn((await readIfExists(join(folder, name))) ?? '');
      // One that is half written is read again.
      if (json !== undefined) {
        known.set(name, attachmentIn(json));
      }
    }
    const present = new Set(links);
    const live = [...known.values()].flatMap((each) => (each && present.has(each.link) ? [each] : []));
    return [...new Map(live.map((each) => [each.address, each])).values()].sort((one, other) =>
      one.link < other.link ? -1 : 1,
    );
  };
}
