import { isDeepStrictEqual } from 'node:util';
import { loop, Trigger, Watched } from '../../base/tasks.ts';
import { HOUR } from '../../base/time.ts';
import type { NodeSettings } from '../../model/config/node-settings.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { KeptObjects, Part } from '../../runtime/feature.ts';
import type { Manifest } from '../../runtime/objects/objects.ts';
import { combine, waitUntil } from '../../runtime/parts.ts';
import { handle } from '../../runtime/routes/route.ts';
import { onceApiAnswers } from '../../runtime/when.ts';
import { accessRules } from './access.ts';
import { keepAddOns } from './add-ons.ts';
import { agreeingOnSwitches } from './agreement.ts';
import { provideApiFiles } from './api-files.ts';
import { standForElection } from './election.ts';
import { kubeadmConfig, scrapeTargets } from './for-add-ons.ts';
import { guards } from './guards.ts';
import { electingOnlyAmongSeveral } from './lone-server.ts';
import { agreedSettings, settingsForNodes, settingsOn, settingsToFollow } from './node-settings.ts';
import { keepOwnEntries, register } from './registration.ts';
import { revoked } from './routes.ts';

const DENIAL = {
  apiVersion: 'authorization.k8s.io/v1',
  kind: 'SubjectAccessReview',
  status: {
    allowed: false,
    denied: true,
    reason: 'this kubeconfig was revoked, or this node was removed from the cluster',
  },
} as const;

/** The share of the part that a worker never loads. */
export async function serverPart(context: NodeContext): Promise<Part> {
  const { cluster, config, configSources, installed, agreed } = context;
  const readFollowed = async (): Promise<NodeSettings | undefined> => {
    const inForce = agreedSettings(context);
    return inForce && settingsToFollow(inForce, configSources.value);
  };
  const followed = new Watched(await readFollowed());
  const on = [config, configSources, agreed];
  const tellWorkers = loop({ name: 'settings for workers', interval: HOUR, on }, async () => {
    const present = await readFollowed();
    if (!isDeepStrictEqual(present, followed.value)) {
      followed.set(present);
    }
  });
  const provided = new Watched(false);
  const provide = loop(
    { name: "the API server's files", interval: HOUR, on: [cluster, config, installed] },
    async () => {
      await provideApiFiles();
      provided.set(true);
    },
  );
  // The Lease goes with the namespace, and so do some of the add-ons.
  const leaseRemade = new Trigger();
  const own: Part = {
    tasks: [
      provide,
      agreeingOnSwitches(context),
      tellWorkers,
      register(context),
      onceApiAnswers(context, standForElection(context, leaseRemade), keepOwnEntries(context)),
    ],
    leaderTasks: [keepAddOns(context, leaseRemade)],
    gates: [waitUntil(provided, 'kube-apiserver', 'its files')],
    handlers: [handle(revoked, async () => DENIAL)],
  };
  return {
    ...combine(own, electingOnlyAmongSeveral(context)),
    objects: ownObjects(context, followed),
  };
}

function ownObjects(context: NodeContext, followed: Watched<NodeSettings | undefined>): KeptObjects {
  const { node, cluster, config, installed } = context;
  const targets = (wanted: boolean): Manifest[] =>
    [...scrapeTargets(settingsOn(context), installed.value.images.pause)]
      .filter(([, isWanted]) => isWanted === wanted)
      .map(([manifest]) => manifest);
  return {
    list: () => [
      ...accessRules,
      ...guards,
      ...(followed.value ? [settingsForNodes(followed.value)] : []),
      kubeadmConfig({ node: node.value, cluster: cluster.value }),
      ...targets(true),
    ],
    unwanted: () => targets(false),
    on: [node, cluster, config, installed, followed],
  };
}
