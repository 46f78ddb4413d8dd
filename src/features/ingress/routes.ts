import * as z from 'zod';
import { VERSION_PATTERN } from '../../model/config/components.ts';
import { route } from '../../runtime/routes/route.ts';

/** The leader tells a node how ingress stands, and so which Traefik to have. That spares every node a watch. */
export const ingressNotice = route({
  method: 'POST',
  path: '/v1/ingress',
  allow: 'servers',
  request: z.object({
    /** Absent when ingress is off or aside. */
    version: z.string().regex(VERSION_PATTERN).optional(),
    summary: z.string().optional(),
    aside: z.boolean().optional(),
    warning: z.object({ message: z.string(), fix: z.string() }).optional(),
  }),
  answer: z.object({
    /** Whether containerd has that version's image. */
    ready: z.boolean(),
    failure: z.string().optional(),
    /** What the node's own config says. */
    enabled: z.boolean(),
  }),
});

export type Notice = z.output<typeof ingressNotice.request>;
export type Reply = z.output<typeof ingressNotice.answer>;
