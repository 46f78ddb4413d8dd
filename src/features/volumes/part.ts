import { succeeds } from '../../base/errors.ts';
import { exists } from '../../base/files.ts';
import { loop, Trigger, Watched } from '../../base/tasks.ts';
import { MINUTE, SECOND, withDeadline } from '../../base/time.ts';
import { USUAL_VOLUMES } from '../../model/config/storage.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { AddOn, Part } from '../../runtime/feature.ts';
import { askAnyServer } from '../../runtime/routes/any-server.ts';
import { handle } from '../../runtime/routes/route.ts';
import { isAgreed } from '../../runtime/switches.ts';
import { onceApiAnswers, whileTrue } from '../../runtime/when.ts';
import type { VolumeHost } from './host.ts';
import * as routes from './routes.ts';
import { listClasses, OFF, type Standing, standingOf, UNSETTLED } from './storage-class.ts';

const WATCHFUL = 5 * SECOND;

export async function start(context: NodeContext): Promise<Part> {
  const { api, config, agreed, members, leading } = context;
  const isServer = context.node.value.role === 'server';
  const standing = new Watched<Standing>(UNSETTLED);
  const changed = new Trigger();
  const folders = new Watched<readonly routes.Folder[]>([]);
  const aside = (): routes.Folder[] => folders.value.filter(({ until }) => until !== undefined);
  let loaded: Promise<VolumeHost> | undefined;

  function host(): Promise<VolumeHost> {
    loaded ??= import('./host.ts').then(({ VolumeHost }) => new VolumeHost(context));
    return loaded;
  }

  async function hostIfUsed(): Promise<VolumeHost | undefined> {
    const isUsed = loaded || config.value.storage.path !== USUAL_VOLUMES || (await exists(USUAL_VOLUMES));
    // The record of earlier folders is beside the usual one.
    return isUsed || (await exists(`${USUAL_VOLUMES}.json`)) ? host() : undefined;
  }

  async function change<T>(act: (host: VolumeHost) => Promise<T>): Promise<T> {
    return act(await host()).finally(() => changed.fire());
  }

  async function learnStanding(signal: AbortSignal): Promise<Standing> {
    if (!isServer) {
      standing.set(await askAnyServer(members.servers, routes.standing, {}, { signal }));
    } else {
      const isOn = isAgreed(context, 'storage.enabled: false') === false;
      standing.set(isOn ? standingOf(await listClasses(api, signal)) : OFF);
    }
    return standing.value;
  }

  const sweeping = loop(
    { name: 'looking after volumes', interval: 30 * SECOND, on: [config, changed] },
    async (signal) => {
      const holdings = await (await hostIfUsed())?.sweep(signal);
      folders.set(holdings?.folders ?? []);
      return holdings?.roots[0]?.unmounted ? WATCHFUL : undefined;
    },
  );
  const watching = loop({ name: 'watching the time of deleted volumes', interval: WATCHFUL }, async () => {
    if ((await host()).isAnyDue(aside())) {
      changed.fire();
    }
  });
  // Only the line in status depends on this, and a silent API is reported by others.
  const on = [config, agreed];
  const learning = loop({ name: 'asking for the storage class', interval: MINUTE, on }, async (signal) => {
    await (leading.value || succeeds(learnStanding(signal)));
    return standing.value.summary === UNSETTLED.summary ? WATCHFUL : undefined;
  });
  const addOn: AddOn = {
    describe() {
      const [all, gone] = [folders.value.length, aside().length];
      const here = all > 0 ? `; volumes on this node: ${all - gone}, and ${gone} set aside` : '';
      return { id: 'storage', state: standing.value.state, summary: standing.value.summary + here };
    },
    async check() {
      const [flaws] = await Promise.all([
        withDeadline({ what: "a look at the volumes' disk", timeout: 2 * SECOND }, async () =>
          (await hostIfUsed())?.check(),
        ),
        succeeds(withDeadline({ what: 'asking for the class', timeout: SECOND }, learnStanding)),
      ]);
      return flaws ?? [];
    },
  };
  return {
    tasks: [sweeping, whileTrue([folders], () => aside().length > 0, watching), onceApiAnswers(context, learning)],
    leaderTasks: [async (signal) => (await import('./leader.ts')).lead(context, standing, signal)],
    addOns: [addOn],
    handlers: [
      handle(routes.list, async () => ({ folders: (await (await hostIfUsed())?.survey())?.folders ?? [] })),
      handle(routes.make, async (identity) => ({ path: await change((here) => here.make(identity)) })),
      handle(routes.setAside, (request) => change((here) => here.setAside(request)).then(() => ({}))),
      handle(routes.bringBack, async (request) => ({ path: await change((here) => here.bringBack(request)) })),
      ...(isServer ? [handle(routes.standing, (_, { signal }) => learnStanding(signal))] : []),
    ],
  };
}
