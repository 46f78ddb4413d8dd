import { Agent } from 'node:https';
import { BadInput, Failure, messageOf } from '../../base/errors.ts';
import { exists, readIfExists, removeDurably, writeDurably } from '../../base/files.ts';
import { retry } from '../../base/retry.ts';
import { SECOND } from '../../base/time.ts';
import { fingerprintOf, publicKeyOf } from '../../base/x509/keys.ts';
import type { Versions } from '../../model/config/components.ts';
import { type Config, requireFit } from '../../model/config/schema.ts';
import { VERSION } from '../../model/version.ts';
import { clusterConfigFile } from '../../runtime/config/from-cluster.ts';
import type { ConfigSource } from '../../runtime/config/load.ts';
import { currentUser, recordEvent } from '../../runtime/events.ts';
import { withHostLock } from '../../runtime/host-lock.ts';
import { firstTaintsOf } from '../../runtime/kubelet-marks.ts';
import { membersFile } from '../../runtime/members.ts';
import { restrictedLabels } from '../../runtime/nodes.ts';
import { ensureNodeKey, writeServerSecrets } from '../../runtime/pki/authorities.ts';
import { certificateOf } from '../../runtime/pki/expiry.ts';
import { pkiFiles } from '../../runtime/pki/files.ts';
import { issueLeaves, orderLeaves } from '../../runtime/pki/leaves.ts';
import { selfSigned } from '../../runtime/pki/sign.ts';
import { writeAuthorization } from '../../runtime/revocation.ts';
import { callRoute, Refusal, Unavailable } from '../../runtime/routes/call.ts';
import { clusterFile, type NodeRecord, type NodeState, nodeFile, type Role, readState } from '../../runtime/state.ts';
import { Damaged, spareOf } from '../../runtime/stored-twice.ts';
import { requireSameSwitches } from '../../runtime/switches.ts';
import { withClusterSettings } from '../config/with-cluster.ts';
import { DAEMON_UNIT_PATH } from '../health/daemon-unit.ts';
import { requirePreflight } from '../preflight/preflight.ts';
import { recordFootprint } from '../reset/footprint.ts';
import { type Application, discover, type Found, type Proof, pinnedServer } from './discovery.ts';
import { versionsToJoinWith } from './join-versions.ts';
import { copyReleaseDuring, launchNewNode, relaunchNode } from './launch.ts';
import { type JoinRequest, join as joinRoute } from './routes.ts';
import * as setup from './setup.ts';
import { findTraces, requireNoTraces } from './setup-traces.ts';
import type { Token } from './token.ts';

export interface JoinOptions extends setup.SetupOptions {
  /** How long to keep trying while no server answers, in milliseconds. By default it is not tried again. */
  readonly wait?: number | undefined;
}

interface Applicant {
  readonly token: Token;
  readonly config: Config;
  /** The part of the config that is the cluster's. */
  readonly settings: ConfigSource[];
  readonly request: Application;
}

/** Makes this host a node of the token's cluster, or finishes doing so. Returns when its Node is Ready. */
export async function join(token: Token, options: JoinOptions): Promise<NodeState> {
  const { progress, ignore } = options;
  const given = await setup.readSafeConfig(options);
  let { config } = given;
  // An earlier run may have left the cluster's settings here, which are not the host's to ask for.
  const own = await withClusterSettings(given, []);
  const { role, id, secret } = token;
  return withHostLock('join', async () => {
    let operation = await setup.unfinishedSetup();
    const applyAs = (name: string): Application => ({ token: { id, secret }, name, role, labels: own.node.labels });
    // A worker that has lost its state gets it again from its own cluster, which knows it by its key.
    const wasServer = await exists(pkiFiles.authorityKey('cluster'));
    const returns = role === 'worker' && !wasServer && (await pinOfHost()) === token.pin;
    const record = await nodeFile
      .read()
      .catch((error: unknown) => (returns && error instanceof Damaged ? undefined : Promise.reject(error)));
    const joined = record && (await requireSameMembership(token, config)).node;
    if (joined && !(operation && (await wasGivenUp(token, applyAs(joined.name))))) {
      progress.step(operation ? 'Going on where the last run stopped' : `${joined.name} has already joined`);
      await given.keep();
      await relaunchNode(progress);
    } else {
      const request = applyAs(setup.chooseName(config));
      const traces = await findTraces(config);
      requireNoTraces(returns ? { ...traces, units: [], keys: [] } : traces, operation !== undefined);
      progress.step(`Looking for the cluster at ${token.addresses.join(', ')}`);
      const server = await patiently(options, async () => discover(token, request, await proofOfKey()));
      const { cluster, settings = [] } = server.offer;
      config = await withClusterSettings(given, settings);
      const marks = marksToAskFor(role, own, config);
      const applicant = {
        token,
        config: { ...config, node: marks },
        settings,
        request: { ...request, labels: marks.labels },
      };
      requireFit(own, cluster);
      if (role === 'server') {
        requireSameSwitches(config, cluster.agreedSwitches);
      }
      const wanted = versionsToJoinWith(server.offer.versions, config.components, role);
      progress.step('Checking this host');
      const clock = { address: server.address, time: Date.now() + server.ahead };
      const resuming = operation !== undefined || returns;
      await requirePreflight({ role, config, cluster, ignore, server: clock, resuming }, progress);
      const address = await setup.chooseAddress(config, cluster, [server.address]);
      await recordFootprint();
      operation = await setup.beginSetup('join');
      await given.keep();
      const versions = await setup.fetchPrograms(config, { role, versions: wanted }, progress);
      progress.step(`Joining ${cluster.clusterName} as the ${role} ${request.name} (${address})`);
      // The fetch may have taken long enough for the cluster to give an earlier attempt up.
      let first: Found | undefined = traces.keys.length === 0 ? server : undefined;
      const enrolling = operation.step('enrol', () =>
        patiently({ ...options, wait: options.wait ?? 60 * SECOND }, async () => {
          const chosen = first ?? (await discover(token, request, await proofOfKey()));
          first = undefined;
          await enrol(applicant, chosen, { address, versions });
        }),
      );
      await launchNewNode(progress, config, await copyReleaseDuring(enrolling));
    }
    await operation?.finish();
    return readState();
  });
}

/** The cluster's taints, and the labels that no worker may ask for, come to a worker's Node from the server. */
function marksToAskFor(role: Role, { node: own }: Config, { node: all }: Config): Config['node'] {
  const withheld = restrictedLabels(all.labels);
  const open = Object.fromEntries(Object.entries(all.labels).filter(([key]) => !withheld.includes(key)));
  return role === 'server' ? all : { ...own, labels: { ...open, ...own.labels } };
}

/** Tries again after anything but a refusal. Without --wait, only a server that answered is given a moment more. */
function patiently<T>({ wait, progress }: JoinOptions, attempt: () => Promise<T>): Promise<T> {
  let told = '';
  const onRetry = (error: unknown): void => {
    if (messageOf(error) !== told) {
      told = messageOf(error);
      progress.step(`Waiting: ${told.replace(/\n +/g, ' ')}`);
    }
  };
  const when = (error: unknown): boolean =>
    wait === undefined ? error instanceof Unavailable : !(error instanceof Refusal || error instanceof BadInput);
  return retry({ timeout: wait ?? SECOND, backoff: { first: 250, most: 3 * SECOND }, when, onRetry }, attempt);
}

/**
 * Whether the cluster has removed this host after a join that was cut short. Before the daemon's first start nothing has
 * run with its state, so the join can start over.
 */
async function wasGivenUp(token: Token, request: Application): Promise<boolean> {
  const found = await discover(token, request, await proofOfKey()).catch(() => undefined);
  const isRevoked = found?.offer.keyIsRevoked === true;
  if (isRevoked && (await exists(DAEMON_UNIT_PATH))) {
    throw new Failure(`the cluster removed ${request.name} while its join was unfinished`, {
      fix: 'Run "holdfast reset", then join again.',
    });
  }
  return isRevoked;
}

/** Undefined if the host has no authority that can be read. */
async function pinOfHost(): Promise<string | undefined> {
  const path = pkiFiles.authority('cluster');
  const authority = certificateOf(await readIfExists(path)) ?? certificateOf(await readIfExists(spareOf(path)));
  return authority && fingerprintOf(publicKeyOf(authority.publicKey));
}

async function requireSameMembership(token: Token, config: Config): Promise<NodeState> {
  const { node, cluster } = await readState();
  const pin = await pinOfHost();
  if (pin === undefined) {
    throw new Failure(`${pkiFiles.authority('cluster')} is missing or damaged`, { fix: 'Copy it from a server.' });
  }
  if (pin !== token.pin || node.role !== token.role) {
    const which = pin === token.pin ? `this cluster, and the token is for a ${token.role}` : 'another cluster';
    throw new Failure(`this host is already a ${node.role} of ${which}`, {
      fix: `Check the token. To give up this ${node.role} and its data, run "holdfast reset" first.`,
    });
  }
  requireFit(config, cluster, node.name);
  return { node, cluster };
}

/** Empty before the host has a key. With one, a server knows a join that was cut short for this host's own. */
async function proofOfKey(): Promise<Proof> {
  const key = await readIfExists(pkiFiles.nodeKey);
  return key ? selfSigned('holdfast node key', key) : {};
}

/** The key is on disk before any server hears of it, and node.json is written last. */
async function enrol(
  { token, config, settings, request }: Applicant,
  server: Found,
  { address, versions }: { address: string; versions: Versions },
): Promise<void> {
  // Only a host that never ran as a node takes a new key by itself. Any other is refused, and told to reset.
  if (server.offer.keyIsRevoked && !(await exists(DAEMON_UNIT_PATH))) {
    await nodeFile.remove();
    await removeDurably(pkiFiles.nodeKey);
  }
  await ensureNodeKey();
  const order = await orderLeaves();
  const own = { name: request.name, role: request.role, address, generation: Math.floor(Date.now() / SECOND) };
  const body: JoinRequest = {
    ...request,
    ...own,
    holdfast: VERSION,
    taints: firstTaintsOf(config),
    time: Date.now(),
    publicKeys: order.publicKeys,
  };
  const callee = pinnedServer(server, await proofOfKey(), new Agent({ localAddress: address }));
  const welcome = await callRoute(callee, joinRoute, body);
  const { cluster, members, secrets, denied = [] } = welcome;
  const seeds = [...new Set([...token.addresses, server.address])].filter(
    (each) => each !== server.offer.virtual?.address,
  );
  const node: NodeRecord = { ...own, versions, seeds, registered: true };
  await Promise.all([
    secrets ? writeServerSecrets(secrets) : writeDurably(pkiFiles.authority('cluster'), server.authority),
    order.store(welcome.certificates),
    clusterFile.write(cluster),
    settings.length > 0 ? clusterConfigFile.write({ sources: settings }) : clusterConfigFile.remove(),
    membersFile.write({ members }),
  ]);
  if (secrets) {
    await issueLeaves({ node, cluster }, config);
    await writeAuthorization(denied);
  }
  await nodeFile.write(node);
  const message = `joined the cluster ${cluster.clusterName} through ${server.address}, with token ${token.id}`;
  await recordEvent({ component: 'join', action: 'joined', message, requestedBy: currentUser() });
}
