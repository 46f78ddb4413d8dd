import * as z from 'zod';
import { paths } from '../../model/paths.ts';
import type { Frozen } from '../../runtime/routes/route.ts';
import { type Stored, storedFile } from '../../runtime/stored.ts';

export const PROTOCOLS = ['TCP', 'UDP', 'SCTP'] as const;
export type Protocol = (typeof PROTOCOLS)[number];

const port = z.int().min(0).max(65535);
const indexes = z.array(z.int().min(0));

/** All that one node must know of the cluster's policies. It has no selector and no name in it. */
export const viewSchema = z.object({
  enabled: z.boolean(),
  /** In the whole cluster. With none, a node keeps no rule. */
  policies: z.int().min(0),
  /** Nodes that run no holdfast, and have a pod that a policy selects. */
  unenforced: z.array(z.string()),
  peers: z.array(
    z.object({
      /** Of pods on other nodes, with spaces between. There may be many thousands, and one text is quick to check. */
      addresses: z.string().regex(/^[\d. ]*$/),
      /** The keys of pods on this node, which knows their addresses best. */
      pods: z.array(z.string()),
      /** The first and the last address of each range, as numbers. */
      spans: z.array(z.tuple([z.uint32(), z.uint32()])),
    }),
  ),
  /** Each allows its peers at its ports. Without `ports` it allows every protocol. */
  rules: z.array(z.object({ peers: indexes, ports: z.array(z.tuple([z.enum(PROTOCOLS), port, port])).optional() })),
  /** This node's pods, with their rules in each direction in which they are isolated. */
  pods: z.array(z.object({ key: z.string(), ingress: indexes.optional(), egress: indexes.optional() })),
});

export type View = Frozen<z.output<typeof viewSchema>>;

export function emptyView(enabled: boolean): View {
  return { enabled, policies: 0, unenforced: [], peers: [], rules: [], pods: [] };
}

export const VIEW_PATH: string = `${paths.state}/network-policy.json`;

type Saved = View & { readonly id: string };

/** The last view that a server gave, for a start while none answers. With its digest as `id`, it is replaced whole. */
export const viewFile: Stored<Saved> = storedFile<Saved>(VIEW_PATH, viewSchema.extend({ id: z.string() }));
