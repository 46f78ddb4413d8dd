import { randomBytes } from 'node:crypto';
import { Failure } from '../../base/errors.ts';
import { addressIn } from '../../base/ranges.ts';
import { retry } from '../../base/retry.ts';
import { MINUTE } from '../../base/time.ts';
import { publicKeyOf } from '../../base/x509/keys.ts';
import { type Config, clusterSettingsOf, requireFit } from '../../model/config/schema.ts';
import { nodeApi } from '../../runtime/clients.ts';
import { currentUser, recordEvent } from '../../runtime/events.ts';
import { withHostLock } from '../../runtime/host-lock.ts';
import { membersFile } from '../../runtime/members.ts';
import {
  ensureNodeKey,
  newServerSecrets,
  type ServerSecrets,
  writeServerSecrets,
} from '../../runtime/pki/authorities.ts';
import { issueLeaves } from '../../runtime/pki/leaves.ts';
import { clusterFile, type NodeRecord, type NodeState, nodeFile, readState } from '../../runtime/state.ts';
import { requireSafeEtcd } from '../etcd/checks/version.ts';
import { parseWaivers, requirePreflight } from '../preflight/preflight.ts';
import { recordFootprint } from '../reset/footprint.ts';
import { copyReleaseDuring, launchNewNode, relaunchNode } from './launch.ts';
import * as setup from './setup.ts';
import { findTraces, requireNoTraces } from './setup-traces.ts';
import { createToken } from './token-records.ts';

/** Makes this host the first server of a new cluster, or finishes doing so. Returns when its Node is Ready. */
export async function init(options: setup.SetupOptions): Promise<NodeState> {
  const { progress, ignore } = options;
  const given = await setup.readSafeConfig(options);
  const { config } = given;
  return withHostLock('init', async () => {
    let operation = await setup.unfinishedSetup();
    if (await nodeFile.read()) {
      const { node, cluster } = await readState();
      if (node.role !== 'server') {
        throw new Failure(`this host is already a worker of the cluster ${cluster.clusterName}`, {
          fix: 'Run "holdfast reset" first if it should start a cluster of its own.',
        });
      }
      requireFit(config, cluster, node.name);
      progress.step(operation ? 'Going on where the last run stopped' : `${node.name} is already a server`);
      await given.keep();
      await relaunchNode(progress);
    } else {
      progress.step('Checking this host');
      requireNoTraces(await findTraces(config), operation !== undefined);
      const name = setup.chooseName(config);
      // The RSA key takes longer than all the steps before its use, so it is made on another thread meanwhile.
      const secrets = newServerSecrets(clusterSettingsOf(config).clusterName);
      secrets.catch(() => {});
      await requirePreflight({ role: 'server', config, ignore, resuming: operation !== undefined }, progress);
      const address = await setup.chooseAddress(config, clusterSettingsOf(config));
      await recordFootprint();
      operation = await setup.beginSetup('init');
      await given.keep();
      const founding = operation.step('found', () => found(config, { name, address, secrets }, options));
      await launchNewNode(progress, config, await copyReleaseDuring(founding));
    }
    await operation?.finish();
    return readState();
  });
}

/** The token that init prints. It lasts a day. */
export function tokenForWorkers(): Promise<string> {
  const order = { role: 'worker', createdBy: currentUser(), description: 'made by init' } as const;
  return retry({ timeout: MINUTE }, async () => (await createToken(nodeApi(), order)).token);
}

/** Nothing runs until node.json exists, and it is written last. Until then this can start over with new keys. */
async function found(
  config: Config,
  { name, address, secrets }: { name: string; address: string; secrets: Promise<ServerSecrets> },
  { progress, ignore = [] }: setup.SetupOptions,
): Promise<void> {
  const versions = await setup.fetchPrograms(config, { role: 'server' }, progress);
  requireSafeEtcd(versions.etcd, await parseWaivers([...config.preflight.ignore, ...ignore]));
  progress.step('Making the authorities and certificates');
  const gossipKeys = [randomBytes(32).toString('base64')];
  const cluster = { id: randomBytes(8).toString('hex'), ...clusterSettingsOf(config), epoch: 1, gossipKeys };
  const own = { name, role: 'server', address, generation: 1 } as const;
  const node: NodeRecord = { ...own, versions, seeds: [], registered: false, etcd: { state: 'new', peers: [name] } };
  const [nodeKey] = await Promise.all([ensureNodeKey(), secrets.then(writeServerSecrets)]);
  const self = { ...own, publicKey: publicKeyOf(nodeKey), podRange: `${addressIn(cluster.podRange, 0)}/24` };
  await Promise.all([
    issueLeaves({ node, cluster }, config),
    clusterFile.write(cluster),
    membersFile.write({ members: [self] }),
  ]);
  await nodeFile.write(node);
  const message = `founded the cluster ${cluster.clusterName} with Kubernetes ${versions.kubernetes}`;
  await recordEvent({ component: 'init', action: 'founded', message, requestedBy: currentUser() });
}
