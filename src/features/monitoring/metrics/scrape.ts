import { X509Certificate } from 'node:crypto';
import { formatMetrics } from '../../../base/prometheus.ts';
import { parseDuration, SECOND } from '../../../base/time.ts';
import { ports } from '../../../model/ports.ts';
import { collections } from '../../../model/resources.ts';
import type { NodeContext } from '../../../runtime/context.ts';
import { callRoute } from '../../../runtime/routes/call.ts';
import type { BalancerState } from '../../balancer/pool.ts';
import { readCertificateFiles } from '../../certificates/inventory.ts';
import { localEtcd } from '../../etcd/report.ts';
import { quotaOf } from '../../etcd/space.ts';
import type { Pool } from '../../rollouts/resources/pool.ts';
import { type CertificateDates, familiesOf, type Readings } from './families.ts';

/** A scrape is wanted most when something hangs, so no source may hold it up for long. */
const timeout = SECOND;

/** Undefined for a damaged file, which must not hide the dates of the others. */
function datesOf({ file, pem }: { file: string; pem: string }): CertificateDates | undefined {
  try {
    const { validFrom, validTo, ca } = new X509Certificate(pem);
    const name = file.replace(/\.\w+$/, '');
    return { name, kind: ca ? 'authority' : 'leaf', validFrom: Date.parse(validFrom), expiresAt: Date.parse(validTo) };
  } catch {
    return undefined;
  }
}

async function readEtcd({ config }: NodeContext): Promise<Readings['etcd']> {
  const { dbSize, dbSizeInUse, errors } = await (await localEtcd(timeout)).status();
  return { size: dbSize, inUse: dbSizeInUse, quota: quotaOf(config.value), errors };
}

export async function scrape(context: NodeContext): Promise<string> {
  // holdfast_source_up reports a source that fails.
  const optional = <T>(reading: Promise<T>): Promise<T | undefined> => reading.catch(() => undefined);
  const [balancer, certificates, pools, etcd] = await Promise.all([
    optional(
      callRoute<BalancerState>({ url: `http://127.0.0.1:${ports.balancerStatus}/state` }, { path: '/state', timeout }),
    ),
    optional(readCertificateFiles()),
    context.leading.value
      ? optional(context.api.list<Pool>(collections.pools, { timeout, waitWhenThrottled: false }))
      : [],
    context.node.value.role === 'server' ? optional(readEtcd(context)) : undefined,
  ]);
  const { backup } = context.config.value;
  const { user, system } = process.cpuUsage();
  const families = familiesOf({
    status: context.status(),
    balancer,
    certificates: certificates?.map(datesOf),
    pools,
    etcd,
    backupInterval: context.node.value.role === 'server' && backup.keep > 0 ? parseDuration(backup.every) : undefined,
    process: {
      residentBytes: process.memoryUsage.rss(),
      cpuSeconds: (user + system) / 1e6,
      startedAt: performance.timeOrigin,
    },
  });
  return formatMetrics(families);
}
