// What is left of a cluster, as seen from the host that is about to rebuild it.

import { lookup } from 'node:dns/promises';
import { Failure } from '../../base/errors.ts';
import { readIfExists } from '../../base/files.ts';
import { publicKeyOf } from '../../base/x509/keys.ts';
import type { Config } from '../../model/config/schema.ts';
import type { Member } from '../../runtime/members.ts';
import { pkiFiles, readTrusted } from '../../runtime/pki/files.ts';
import { callMember } from '../../runtime/routes/call-peer.ts';
import type { NodeState } from '../../runtime/state.ts';
import type { EtcdPlaces } from '../etcd/data/inspect.ts';
import { askForEtcdReport } from '../etcd/report.ts';
import { parseSeeds } from '../gossip/cluster/presence.ts';
import type { Host } from './call-node.ts';
import { readPosition } from './position.ts';
import { position } from './routes.ts';
import { type Survey, surveyCluster } from './survey.ts';

export async function ownKey(): Promise<string | undefined> {
  const key = await readIfExists(pkiFiles.nodeKey);
  return key ? publicKeyOf(key) : undefined;
}

export async function seedHosts({ gossip }: Config): Promise<Host[]> {
  // A name that does not resolve leads to no server.
  const found = parseSeeds(gossip.seeds).map(({ host }) => lookup(host, { all: true }).catch(() => []));
  return (await Promise.all(found)).flat().map(({ address }) => ({ name: 'a seed', address }));
}

export function describeLive({ live }: Pick<Survey, 'live'>): string {
  return live
    .map(({ name, address, through }) => `${name} (${address}${through ? `, as ${through} says` : ''})`)
    .join(', ');
}

/** What becomes of the former servers. That a silent one is lost is a guess, which only the user can vouch for. */
export function describeRetired({ live }: Pick<Survey, 'live'>, servers: readonly Host[]): string {
  const isLive = (name: string): boolean =>
    live.some((one) => one.name === name || servers.some((each) => each.name === name && each.address === one.address));
  const silent = [...new Set(servers.map(({ name }) => name))].filter((name) => !isLive(name));
  const retired = live.length > 0 ? `This retires ${describeLive({ live })}.` : 'Every other server is retired.';
  return silent.length > 0
    ? `${retired} No answer came from ${silent.join(', ')}: a server that is only cut off goes on as a second cluster.`
    : retired;
}

export interface Position {
  readonly name: string;
  readonly revision: number;
  readonly quorum?: boolean;
  readonly corrupt?: boolean;
}

/** Refuses a recovery that would undo what another server that answers still has. */
export async function requireBestSurvivor(
  { node, cluster }: NodeState,
  members: readonly Member[],
  places: EtcdPlaces,
): Promise<void> {
  const others = members.filter(({ role, name }) => role === 'server' && name !== node.name);
  const [survey, own, theirs] = await Promise.all([
    surveyCluster(cluster.id, await readTrusted(), members),
    readPosition(places),
    Promise.all(others.map((server) => positionOf(cluster, server))),
  ]);
  requireBest({ name: node.name, epoch: cluster.epoch, ...own }, theirs, survey);
}

export function requireBest(own: Position & { epoch: number }, theirs: readonly Position[], survey: Survey): void {
  if (survey.epoch > own.epoch) {
    const servers = survey.servers.map(({ name }) => name).join(', ');
    throw new Failure(`the cluster was already restored or recovered on ${servers}, as epoch ${survey.epoch}`, {
      fix: 'Go on there. "holdfast backup --output FILE" saves the data of this server.',
    });
  }
  const beyondReach = survey.live.filter(({ through }) => through !== undefined);
  if (beyondReach.length > 0) {
    const servers = describeLive({ live: beyondReach });
    throw new Failure(`this server is cut off from servers that still run: ${servers}`, {
      fix: 'Mend the network, or switch those servers off first.',
    });
  }
  // Members whose data differs count different revisions, and a higher one proves nothing.
  if (theirs.some(({ corrupt }) => corrupt)) {
    return;
  }
  const inQuorum = theirs.find(({ quorum }) => quorum);
  if (inQuorum) {
    throw new Failure(`${inQuorum.name} is part of a quorum, so there is nothing to recover`, {
      fix: 'Run "holdfast doctor" to see what keeps this server from it.',
    });
  }
  const [best] = theirs.toSorted((one, other) => other.revision - one.revision);
  if (best && best.revision > own.revision) {
    throw new Failure(`${best.name} has newer data than ${own.name} (revision ${best.revision}, not ${own.revision})`, {
      fix: `Run "holdfast recover" on ${best.name}. If its data is not to be trusted, switch it off, or stop holdfast there.`,
    });
  }
}

/** A server that does not answer, or has no data, has revision 0. */
async function positionOf(cluster: NodeState['cluster'], server: Member): Promise<Position> {
  const { name } = server;
  const report = await askForEtcdReport(cluster, server).catch(() => undefined);
  if (report && 'status' in report) {
    const { revision, errors, isLearner } = report.status;
    const corrupt = errors.some((error) => error.includes('CORRUPT'));
    return { name, revision: isLearner ? 0 : revision, quorum: report.state === 'in-quorum', corrupt };
  }
  const answer = report && (await callMember(cluster, server, position, {}).catch(() => undefined));
  return { name, revision: answer?.revision ?? 0 };
}
