import { lookup } from 'node:dns/promises';
import { runCommand } from '../../../base/command.ts';
import { rangesOverlap } from '../../../base/ranges.ts';
import { SECOND, withDeadline } from '../../../base/time.ts';
import { registriesOf } from '../../../model/config/registries.ts';
import { clusterDnsAddress } from '../../../model/names.ts';
import {
  defineCheck,
  failure,
  type Obstacle,
  type PreflightCheck,
  type Subject,
  warning,
} from '../../../runtime/checks/preflight.ts';
import { findResolvConf } from '../../../runtime/programs/host-facts.ts';
import { readNameServers } from '../../../runtime/resolvers.ts';

/** kube-proxy in IPVS mode puts every Service's address on a link of its own. */
function isOwnLink(name: string): boolean {
  return name.startsWith('holdfast') || name === 'kube-ipvs0';
}

export interface Route {
  readonly range: string;
  readonly link: string;
  readonly gateways?: readonly string[];
}

interface ListedRoute {
  readonly type?: string;
  readonly dst: string;
  readonly dev?: string;
  readonly gateway?: string;
  readonly nexthops?: readonly { readonly dev?: string; readonly gateway?: string }[];
}

/** Takes the output of `ip -json route`. Each of the host's own addresses is a route of type "local". */
export function parseRoutes(json: string): Route[] {
  const listed = JSON.parse(json.trim() || '[]') as ListedRoute[];
  return listed
    .filter(({ type }) => type !== 'broadcast' && type !== 'throw')
    .map(({ dst, nexthops, ...only }) => {
      const hops = nexthops ?? [only];
      const range = dst === 'default' ? '0.0.0.0/0' : dst.replace(/^[\d.]+$/, '$&/32');
      return { range, link: hops[0]?.dev ?? 'no link', gateways: hops.flatMap(({ gateway }) => gateway ?? []) };
    });
}

/** Of every table, since VPNs keep their routes outside the main one. */
async function gatherRoutes(): Promise<Route[]> {
  return parseRoutes(await runCommand(['ip', '-4', '-json', 'route', 'show', 'table', 'all']));
}

function lengthOf(range: string): number {
  return Number(range.split('/')[1]);
}

export function judgeRoutes(routes: readonly Route[], { cluster, resuming }: Subject): Obstacle[] {
  // Another CNI's routes to pods cannot be told from a conflict once it runs.
  const keys =
    resuming && cluster.network === 'none' ? (['serviceRange'] as const) : (['podRange', 'serviceRange'] as const);
  return keys.flatMap((key) => {
    const fix = `Choose another ${key} in the config of init, or remove the route.`;
    const overlaps = (other: string): boolean => rangesOverlap(other, cluster[key]);
    return routes.flatMap(({ range, link, gateways = [] }) => {
      const gateway = gateways.find(overlaps);
      if (gateway && !isOwnLink(link)) {
        return [failure(`${key} ${cluster[key]} holds this host's gateway ${gateway} on ${link}`, fix)];
      }
      // A VPN replaces the default route with two halves, which are no more a conflict than the default route is.
      if (lengthOf(range) < 8 || isOwnLink(link) || !overlaps(range)) {
        return [];
      }
      const message = `${key} ${cluster[key]} overlaps this host's route to ${range} on ${link}`;
      // A wider route, such as 10.0.0.0/8 to an office, loses only addresses that may well be unused.
      return [lengthOf(range) < lengthOf(cluster[key]) ? warning(message, fix) : failure(message, fix)];
    });
  });
}

/** Another machine that this host depends on. */
export interface Neighbour {
  /** Such as "name server". */
  readonly role: string;
  readonly address: string;
}

/** A name that does not resolve in time is the business of whatever uses it. */
async function neighboursAt(role: string, urls: readonly (string | undefined)[]): Promise<Neighbour[]> {
  const find = async (url: string): Promise<Neighbour[]> => {
    const { hostname } = new URL(url.includes('://') ? url : `http://${url}`);
    const found = await withDeadline({ what: hostname, timeout: SECOND }, () =>
      lookup(hostname, { all: true, family: 4 }),
    );
    return found.map(({ address }) => ({ role: address === hostname ? role : `${role} ${hostname} at`, address }));
  };
  const given = [...new Set(urls)].flatMap((url) => url || []);
  return (await Promise.all(given.map((url) => find(url).catch(() => [])))).flat();
}

async function gatherNeighbours({ config, server }: Subject): Promise<Neighbour[]> {
  const variables = ['HTTPS_PROXY', 'HTTP_PROXY'].flatMap((name) => [name, name.toLowerCase()]);
  const found = await Promise.all([
    readNameServers(await findResolvConf()).then((all) => all.map((address) => ({ role: 'name server', address }))),
    neighboursAt('proxy', [config.proxy.http, config.proxy.https, ...variables.map((name) => process.env[name])]),
    neighboursAt('mirror', [
      config.components.mirror,
      ...[...registriesOf(config).values()].flatMap(({ mirrors = [] }) => mirrors),
    ]),
    neighboursAt('server', [server?.address]),
  ]);
  return found.flat();
}

export function judgeNeighbours(neighbours: readonly Neighbour[], { cluster, resuming }: Subject): Obstacle[] {
  return (['podRange', 'serviceRange'] as const).flatMap((key) =>
    neighbours
      .filter(
        ({ address }) => rangesOverlap(address, cluster[key]) && !(resuming && address === clusterDnsAddress(cluster)),
      )
      .map(({ role, address }) => {
        const message = `${key} ${cluster[key]} holds this host's ${role} ${address}, which the cluster would cut it off from`;
        const fix = `Choose another ${key} in the config of init, or use one outside it.`;
        // Once the cluster runs, it may be one of the cluster's own Services.
        return resuming ? warning(message, fix) : failure(message, fix);
      }),
  );
}

export const rangeChecks: readonly PreflightCheck[] = [
  defineCheck('routes', gatherRoutes, judgeRoutes),
  defineCheck('ranges', gatherNeighbours, judgeNeighbours),
];
