import { chmod } from 'node:fs/promises';
import { isDeepStrictEqual } from 'node:util';
import dns from 'dns-packet';
import { messageOf } from '../../base/errors.ts';
import { writeDurably } from '../../base/files.ts';
import { rangesOverlap } from '../../base/ranges.ts';
import { stampOf } from '../../base/stamp.ts';
import { loop, type Task, Watched } from '../../base/tasks.ts';
import { MINUTE, SECOND } from '../../base/time.ts';
import { internalZone } from '../../model/names.ts';
import { paths } from '../../model/paths.ts';
import { flagValue } from '../../model/places.ts';
import { ports } from '../../model/ports.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { recordEvent } from '../../runtime/events.ts';
import { findResolvConf, RESOLVED_UPSTREAMS } from '../../runtime/programs/host-facts.ts';
import { FORWARD_FOLDER, forwardRule, readNameServers, relayedServers } from '../../runtime/resolvers.ts';
import { hasHostsBlock, holdsNames, writeHostsBlock } from './hosts.ts';
import { relayQuery, type Upstream } from './relay.ts';
import { type NameCounters, serveNames } from './server.ts';
import { buildZone, type Zone } from './zone.ts';

/** The hosts file, the name server, and the way from this host's CoreDNS to this host's resolvers. */
export function keepNames(context: NodeContext, counters: NameCounters, namesReady: Watched<boolean>): Task[] {
  const relayed = new Watched<readonly Upstream[]>([]);
  return [
    keepHostsBlock(context, namesReady),
    followResolvers(context, relayed),
    keepNameServer(context, counters, relayed),
  ];
}

function zoneOf({ cluster, members, liveServers }: NodeContext): Zone {
  return buildZone(internalZone(cluster.value), members.list, liveServers.value);
}

function keepHostsBlock(context: NodeContext, namesReady: Watched<boolean>): Task {
  const { cluster, members, liveServers, problems } = context;
  const onResult = (error: unknown): void => {
    const message = `the nodes' names cannot be kept in ${paths.hosts}: ${messageOf(error)}`;
    const fix = `Let root write it: look at "lsattr ${paths.hosts}" and undo with "chattr -ia", remount it read-write, or free some space.`;
    problems.set('hosts-file-unwritable', error === undefined ? undefined : { severity: 'fault', message, fix });
  };
  // The interval puts the block back after cloud-init or a configuration tool has rewritten the file.
  const options = { name: 'hosts file', interval: 10 * SECOND, on: [members, liveServers], onResult };
  let checked: { readonly zone: Zone; readonly file: unknown } | undefined;
  return loop(options, async () => {
    const zone = zoneOf(context);
    // A hosts file with a block list runs to megabytes, so it is read only when something has changed.
    const present = { zone, file: stampOf([paths.hosts]) };
    if (isDeepStrictEqual(present, checked)) {
      return;
    }
    const before = checked;
    const intact = before ? await holdsNames(before.zone) : await hasHostsBlock();
    try {
      await writeHostsBlock(zone);
    } catch (error) {
      // etcd needs only the servers' names, which a file that was locked later may well have.
      const servers = buildZone(internalZone(cluster.value), members.servers, []);
      namesReady.set(namesReady.value || (await holdsNames(servers, `api.${servers.origin}`)));
      throw error;
    }
    checked = present;
    namesReady.set(true);
    if (!intact) {
      // At the daemon's start there is no telling a new node from one whose file was rewritten during boot.
      const [action, message] = before
        ? ['repaired', `put the nodes' names back in ${paths.hosts}, which something else on this host had changed`]
        : ['written', `put the nodes' names in ${paths.hosts}, which had none`];
      await recordEvent({ component: 'network', action, message, requestedBy: 'holdfast' });
    }
  });
}

function upstreams(addresses: readonly string[]): Upstream[] {
  return addresses.map((address) => ({ address, port: 53 }));
}

function followResolvers(context: NodeContext, relayed: Watched<readonly Upstream[]>): Task {
  const { node, config } = context;
  const ruleFile = `${FORWARD_FOLDER}/forward.conf`;
  let settled: string | undefined;
  return loop({ name: 'resolvers', interval: 15 * SECOND, on: [node, config] }, async () => {
    const { extraArgs, config: settings } = config.value.programs.kubelet;
    const chosen = flagValue(extraArgs, 'resolv-conf') ?? settings.resolvConf;
    const files = ['/etc/resolv.conf', RESOLVED_UPSTREAMS, ruleFile, ...(typeof chosen === 'string' ? [chosen] : [])];
    const present = [node.value.address, context.cluster.value.podRange, stampOf(files)].join();
    if (present === settled) {
      return;
    }
    const own = await readNameServers(await findResolvConf());
    const atRisk = await reportCapturedServers(context, own);
    // Also on a worker, where one of the extra CoreDNS pods may come to run.
    const servers = typeof chosen === 'string' ? await readNameServers(chosen) : own;
    relayed.set(upstreams(relayedServers(servers)));
    if (await writeDurably(ruleFile, forwardRule(servers, node.value.address), 0o644)) {
      // CoreDNS does not run as root.
      await chmod(FORWARD_FOLDER, 0o755);
    }
    settled = atRisk ? undefined : present;
  });
}

/**
 * A name server inside a cluster range may be a Service or a pod, and is otherwise cut off by the cluster's routes.
 * Returns whether there is any.
 */
async function reportCapturedServers({ cluster, problems }: NodeContext, servers: readonly string[]): Promise<boolean> {
  const { podRange, serviceRange } = cluster.value;
  const inside = servers.filter((server) => [podRange, serviceRange].some((range) => rangesOverlap(server, range)));
  const query = (): Buffer => dns.encode({ type: 'query', questions: [{ name: '.', type: 'NS' }] });
  const cutOff = inside.length > 0 && !(await relayQuery(query(), upstreams(inside), 'udp'));
  const problem = {
    severity: inside.length === servers.length ? 'fault' : 'warning',
    message: `this host's name server ${inside.join(', ')} lies inside the cluster's ranges (${podRange}, ${serviceRange}), and does not answer`,
    fix: 'Give the host a name server outside those ranges.',
  } as const;
  problems.set('name-server-in-range', cutOff ? problem : undefined);
  return inside.length > 0;
}

function keepNameServer(context: NodeContext, counters: NameCounters, relayed: Watched<readonly Upstream[]>): Task {
  const { node, cluster, members, liveServers } = context;
  const relayFor = (caller: string): readonly Upstream[] =>
    rangesOverlap(caller, cluster.value.podRange) ? relayed.value : [];
  return async (signal) => {
    let zone = zoneOf(context);
    const listeners = new Map<string, () => void>();
    await loop({ name: 'name server', interval: MINUTE, on: [node, members, liveServers] }, async () => {
      zone = zoneOf(context);
      const wanted = ['127.0.0.1', node.value.address];
      for (const [address, stop] of listeners) {
        if (!wanted.includes(address)) {
          listeners.delete(address);
          stop();
        }
      }
      for (const address of wanted.filter((each) => !listeners.has(each))) {
        listeners.set(address, await serveNames({ address, port: ports.names, zone: () => zone, counters, relayFor }));
      }
    })(signal);
    for (const stop of listeners.values()) {
      stop();
    }
  };
}
