import { type Task, Watched } from '../../base/tasks.ts';
import type { AddOnState } from '../../model/add-on.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import { handle } from '../../runtime/routes/route.ts';
import { whileTrue } from '../../runtime/when.ts';
import type { ImageState } from './image.ts';
import { ingressNotice, type Notice, type Reply } from './routes.ts';

/** Every node does as the leader says, whatever its own config. */
export async function start(context: NodeContext): Promise<Part> {
  const { api, config, node, problems } = context;
  const wanted = new Watched<string | undefined>(undefined);
  const image = new Watched<ImageState | undefined>(undefined);
  const isServer = node.value.role === 'server';
  let told: Notice = {};

  const hear = (notice: Notice): Reply => {
    told = notice;
    wanted.set(notice.version);
    if (image.value?.version !== notice.version) {
      image.set(undefined);
    }
    const failure = image.value?.failure;
    problems.set('ingress-degraded', notice.warning && { severity: 'warning', ...notice.warning });
    return {
      ready: image.value !== undefined && failure === undefined,
      failure,
      enabled: config.value.ingress.enabled,
    };
  };
  const describe = (): AddOnState => {
    const id = 'ingress';
    if (told.summary !== undefined) {
      return { id, state: told.aside ? 'aside' : 'on', summary: told.summary };
    }
    if (isServer && config.value.ingress.enabled) {
      return {
        id,
        state: 'off',
        summary: 'the leading server has not turned it on; set ingress.enabled on every server',
      };
    }
    return { id, state: 'off', summary: isServer ? 'ingress.enabled is false' : 'the servers have not asked for it' };
  };
  const check = async (): Promise<string[]> => {
    if (image.value?.failure !== undefined) {
      return [`it cannot get Traefik: ${image.value.failure}`];
    }
    return isServer && told.version ? (await (await import('./observe.ts')).observe(api)).flaws : [];
  };
  const keeping: Task = async (signal) => (await import('./image.ts')).keepImage(context, wanted, image)(signal);
  return {
    tasks: [whileTrue([wanted], () => wanted.value !== undefined, keeping)],
    leaderTasks: [async (signal) => (await import('./leader.ts')).lead(context, hear, signal)],
    handlers: [handle(ingressNotice, async (notice) => hear(notice))],
    addOns: [{ describe, check }],
  };
}
