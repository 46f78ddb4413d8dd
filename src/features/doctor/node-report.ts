import * as z from 'zod';
import { succeeds } from '../../base/errors.ts';
import { readIfExists } from '../../base/files.ts';
import { readBootId } from '../../base/proc.ts';
import { rangesOverlap } from '../../base/ranges.ts';
import { knock } from '../../base/sockets.ts';
import { SECOND } from '../../base/time.ts';
import { ports } from '../../model/ports.ts';
import type { NodeContext, PeerRoute } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import { callDaemon } from '../../runtime/routes/call-daemon.ts';
import { ETCD_REPORT_PATH, reportOnEtcd } from '../etcd/report.ts';
import { LOOK_PATH, problemsIn } from '../health/status.ts';
import { TUNNEL } from '../pod-network/plan.ts';
import { NODE_REPORT_PATH, type NodeReport, TARGET_LIMIT } from './validate/observation.ts';
import { sharedSettingsOf } from './validate/settings.ts';

const target = z.object({ node: z.string().max(300), address: z.ipv4(), port: z.int().min(1).max(65535) });

/** What `holdfast validate` asks of each node. */
export async function validationPart(context: NodeContext): Promise<Part> {
  const peer: PeerRoute[] = [
    { method: 'POST', path: NODE_REPORT_PATH, allow: 'servers', handle: ({ body }) => reportOnNode(context, body) },
  ];
  if (context.node.value.role === 'server') {
    peer.push({ method: 'GET', path: ETCD_REPORT_PATH, allow: 'servers', handle: reportOnEtcd });
  }
  return { peer };
}

async function reportOnNode(context: NodeContext, body: unknown): Promise<NodeReport> {
  const { targets } = z.object({ targets: z.array(target).max(TARGET_LIMIT) }).parse(body);
  const { network, podRange } = context.cluster.value;
  const allowed = targets.filter(({ address }) => network === 'none' || rangesOverlap(address, podRange));
  const { losesFullSize, tryServices } = await import('./validate/traffic.ts');
  const mtu = network === 'builtin' ? Number(await readIfExists(`/sys/class/net/${TUNNEL}/mtu`)) : 0;
  const gateways = mtu ? allowed.filter(({ port }) => port === ports.daemon) : [];
  const [answers, losses, services] = await Promise.all([
    Promise.all(allowed.map(({ address, port }) => knock(address, port, 2 * SECOND))),
    Promise.all(gateways.map((gateway) => losesFullSize(gateway, mtu))),
    tryServices(context.cluster.value),
    succeeds(callDaemon({ path: LOOK_PATH, body: {} })),
  ]);
  const status = context.status();
  return {
    bootId: await readBootId(),
    programs: (status.programs ?? []).map(({ name, phase, reason }) => ({ name, phase, reason })),
    versions: { holdfast: status.version, etcd: context.node.value.versions.etcd },
    settings: status.role === 'server' ? sharedSettingsOf(context.config.value) : undefined,
    problems: problemsIn(status),
    unreachable: allowed.filter((_, index) => answers[index] === 'blocked'),
    tooLarge: gateways.filter((_, index) => losses[index]).map((gateway) => ({ ...gateway, mtu })),
    services,
  };
}
