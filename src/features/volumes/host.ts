import { access, constants } from 'node:fs/promises';
import { dirname } from 'node:path';
import { Failure, fileReasonOf, messageOf, tolerate } from '../../base/errors.ts';
import { exists } from '../../base/files.ts';
import { listMounts } from '../../base/proc.ts';
import { serializer } from '../../base/tasks.ts';
import { someOf } from '../../base/text.ts';
import { formatDuration } from '../../base/time.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { recordEvent } from '../../runtime/events.ts';
import { Refusal, type RequestOf } from '../../runtime/routes/call.ts';
import { Countdown } from './countdown.ts';
import { Crowding } from './crowding.ts';
import { describeUnmounted, type Root, rememberDisk, surveyRoots } from './disks.ts';
import * as folders from './folders.ts';
import type * as routes from './routes.ts';
import type { Folder, Identity } from './routes.ts';

function note(action: string, folder: Folder, what: string, requestedBy = 'holdfast'): Promise<void> {
  const message = `the data of claim ${folder.namespace}/${folder.claim} (${folder.name}) ${what}`;
  return recordEvent({ component: 'storage', action, message, requestedBy });
}

interface Holdings {
  /** The configured one first. */
  readonly roots: readonly Root[];
  readonly folders: readonly Folder[];
}

/** A node's share. It knows nothing of the API: data is set aside on a server's word, and never for want of one. */
export class VolumeHost {
  readonly #context: Pick<NodeContext, 'config' | 'problems'>;
  readonly #inOrder = serializer();
  readonly #countdown = new Countdown();
  readonly #crowding = new Crowding();

  constructor(context: Pick<NodeContext, 'config' | 'problems'>) {
    this.#context = context;
  }

  survey(): Promise<Holdings> {
    return this.#inOrder(() => this.#survey());
  }

  make(identity: Identity): Promise<string> {
    return this.#inOrder(async () => {
      const holdings = await this.#survey();
      const { path } = this.#context.config.value.storage;
      const known = holdings.folders.find(({ name }) => name === identity.name);
      if (known?.until !== undefined) {
        return this.#bringBack(known, 'holdfast');
      }
      const root = known ? folders.rootOf(known) : path;
      requireMounted(holdings.roots.find((each) => each.path === root));
      return folders.makeVolume(root, identity).catch((cause: unknown) => {
        throw new Failure(`no folder can be made in ${root}: ${fileReasonOf(cause)}`, { cause });
      });
    });
  }

  setAside({ name, path, milliseconds }: RequestOf<typeof routes.setAside>): Promise<void> {
    return this.#inOrder(async () => {
      const holdings = await this.#survey();
      requireMounted(holdings.roots.find((root) => root.path === dirname(dirname(path))));
      const folder = holdings.folders.find((each) => each.name === name && each.path === path);
      if (folder && folder.until === undefined) {
        await folders.setAside(folder, Date.now() + milliseconds);
        this.#countdown.start(name, milliseconds);
        await note(
          'set-aside',
          folder,
          `is set aside for ${formatDuration(milliseconds)}, since the claim was deleted`,
        );
      }
    });
  }

  bringBack({ name, requestedBy }: RequestOf<typeof routes.bringBack>): Promise<string> {
    return this.#inOrder(async () => {
      const folder = (await this.#survey()).folders.find((each) => each.name === name);
      if (!folder) {
        throw new Refusal(`the data of ${name} is not there`);
      }
      return folder.until === undefined ? folder.path : this.#bringBack(folder, requestedBy);
    });
  }

  /** Why no volume could be made now, besides a missing disk, which is a standing fault. */
  async check(): Promise<string[]> {
    await this.survey();
    const { path } = this.#context.config.value.storage;
    return tolerate(access(`${path}/`, constants.W_OK), 'ENOENT').then(
      () => [],
      (error: unknown) => [`no volume can be made in ${path}: ${fileReasonOf(error)}`],
    );
  }

  /** Whether a sweep would delete any of these, which are set aside. It costs far less than a sweep. */
  isAnyDue(aside: readonly Folder[]): boolean {
    return aside.some((folder) => this.#countdown.isUp(folder));
  }

  /** Deletes the data that is set aside, if its time is up. Gives what the host then holds. */
  async sweep(signal: AbortSignal): Promise<Holdings> {
    const holdings = await this.#inOrder(async () => {
      const found = await this.#survey();
      await this.#countdown.follow(found.folders);
      return found;
    });
    const stuck: string[] = [];
    const attempt = (path: string, work: Promise<void>): Promise<unknown> =>
      work.catch((error: unknown) => stuck.push(`${path} (${messageOf(error)})`));
    for (const { path } of holdings.roots) {
      for (const condemned of await folders.listCondemned(path)) {
        await attempt(condemned, folders.erase(condemned, await listMounts(), signal));
      }
    }
    const gone = new Set<Folder>();
    for (const folder of holdings.folders.filter((each) => this.#countdown.isUp(each))) {
      const deleting = this.#delete(folder, signal).then(() => void gone.add(folder));
      await attempt(dirname(folder.path), deleting);
    }
    signal.throwIfAborted();
    const message = `the data of deleted claims cannot be deleted: ${someOf(stuck)}`;
    const fix = 'Undo what holds it. Holdfast keeps trying.';
    this.#context.problems.set('storage-undeletable', stuck[0] ? { severity: 'warning', message, fix } : undefined);
    const left = holdings.folders.filter((folder) => !gone.has(folder));
    this.#context.problems.set('storage-room', await this.#crowding.judge(left, this.#context.config.value, signal));
    return { ...holdings, folders: left };
  }

  async #delete(folder: Folder, signal: AbortSignal): Promise<void> {
    // It may have been brought back while others were deleted.
    const condemned = await this.#inOrder(async () =>
      (await exists(dirname(folder.path))) ? folders.condemn(folder, await listMounts()) : undefined,
    );
    if (condemned) {
      await note('deleted', folder, 'is deleted, because its time was up');
      await folders.erase(condemned, await listMounts(), signal);
    }
  }

  async #bringBack(folder: Folder, requestedBy: string): Promise<string> {
    const path = await folders.bringBack(folder);
    await note('brought-back', folder, `is back in ${path}`, requestedBy);
    return path;
  }

  async #survey(): Promise<Holdings> {
    const { path, enabled } = this.#context.config.value.storage;
    const roots = await surveyRoots(path);
    const missing = roots.find((root) => root.path === path && root.unmounted);
    const fix = 'Mount it. If it is gone for good, mount another there, or set storage.path to another folder.';
    const fault = missing && ({ severity: 'fault', message: describeUnmounted(missing), fix } as const);
    this.#context.problems.set('storage-disk', enabled ? fault : undefined);
    if (!missing) {
      await rememberDisk(path);
    }
    const present = roots.filter(({ unmounted }) => !unmounted).map((root) => root.path);
    return { roots, folders: await folders.listFolders(present) };
  }
}

function requireMounted(root: Root | undefined): void {
  if (root?.unmounted) {
    throw new Failure(describeUnmounted(root));
  }
}
