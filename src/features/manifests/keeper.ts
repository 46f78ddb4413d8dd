import { isDeepStrictEqual } from 'node:util';
import type { Kubernetes } from '../../base/clients/kubernetes.ts';
import type { ConfigMap } from '../../base/clients/kubernetes-types.ts';
import { Mirror } from '../../base/clients/kubernetes-watch.ts';
import { messageOf } from '../../base/errors.ts';
import { exists, makeFolder } from '../../base/files.ts';
import { log } from '../../base/log.ts';
import { backoffDelay } from '../../base/retry.ts';
import { loop, type Task, Watched } from '../../base/tasks.ts';
import { someOf } from '../../base/text.ts';
import { BEAT, MINUTE, SECOND } from '../../base/time.ts';
import { recordEvent } from '../../runtime/events.ts';
import type { MemberBook } from '../../runtime/members.ts';
import { CLAIMS_LABEL, CLAIMS_PATH, isRecordOf } from './claims.ts';
import { listManifests, MANIFESTS_FOLDER, type ManifestFile } from './folder.ts';
import type { ManifestsStatus } from './status.ts';

const RESYNC = 5 * MINUTE;

/** Keeps the cluster in step with this server's manifests folder. */
export function manifestsKeeper(
  api: Kubernetes,
  members: MemberBook,
  name: string,
): { tasks: Task[]; status: Watched<ManifestsStatus>; claims: Mirror<ConfigMap, string> } {
  const settled = new Watched<readonly ManifestFile[] | undefined>(undefined);
  const claims = new Mirror<ConfigMap, string>(api, {
    path: CLAIMS_PATH,
    labelSelector: CLAIMS_LABEL,
    project: ({ metadata }) => metadata.resourceVersion,
  });
  const status = new Watched<ManifestsStatus>({ files: 0, applied: 0, problems: [] });
  let refusals = 0;
  let parsed: { files: readonly ManifestFile[]; content: Awaited<ReturnType<typeof read>> } | undefined;
  const read = async (files: readonly ManifestFile[]) =>
    (await import('./read.ts')).readManifests(MANIFESTS_FOLDER, files);

  const pass = async (signal: AbortSignal): Promise<number> => {
    const files = settled.value;
    const self = members.find(name);
    if (!files || !self || !claims.synced) {
      return RESYNC;
    }
    if (files.length === 0 && isUnused()) {
      status.set({ files: 0, applied: 0, problems: [] });
      return RESYNC;
    }
    if (parsed?.files !== files) {
      parsed = { files, content: await read(files) };
    }
    const { syncManifests } = await import('./sync.ts');
    const result = await syncManifests({ api, self, servers: members.servers, ...parsed.content, signal });
    for (const problem of result.problems.filter((each) => !status.value.problems.includes(each)).slice(0, 20)) {
      log.warn(`manifests: ${problem}`);
      await recordEvent({ component: 'manifests', action: 'failed', message: problem });
    }
    const told = {
      pruned: `Deleted what the manifests folder no longer has: ${someOf(result.pruned, 10)}.`,
      spared: `Kept what holds data or came with it, though the manifests folder no longer has it: ${someOf(result.spared, 10)}.`,
    };
    for (const action of (['pruned', 'spared'] as const).filter((each) => result[each].length > 0)) {
      const evidence = result[action];
      await recordEvent({ component: 'manifests', action, message: told[action], evidence, requestedBy: 'holdfast' });
    }
    status.set({ files: files.length, applied: result.applied, problems: result.problems });
    refusals = result.unsettled ? refusals + 1 : 0;
    return result.unsettled ? backoffDelay(refusals, { first: SECOND, most: MINUTE }) : RESYNC;
  };
  const onResult = (error: unknown): void => {
    if (error !== undefined) {
      status.set({ ...status.value, problems: [`${MANIFESTS_FOLDER}: ${messageOf(error)}`] });
    }
  };
  const isUnused = (): boolean =>
    claims.synced && ![...claims.items.keys()].some((record) => isRecordOf(members.find(name), record));
  const sync = loop({ name: 'manifests', interval: RESYNC, on: [settled, claims, members], onResult }, pass);
  return { tasks: [claims.run, watchFolder(settled, isUnused), sync], status, claims };
}

/** Publishes the folder's listing once it has stopped changing, so that a file is not read while it is being written. */
function watchFolder(settled: Watched<readonly ManifestFile[] | undefined>, isUnused: () => boolean): Task {
  let last: readonly ManifestFile[] | undefined;
  return loop({ name: 'manifests folder', interval: BEAT }, async () => {
    if (isUnused() && !(await exists(MANIFESTS_FOLDER))) {
      await makeFolder(MANIFESTS_FOLDER, 0o700);
    }
    const files = await listManifests(MANIFESTS_FOLDER);
    if (!isDeepStrictEqual(files, last)) {
      last = files;
      return SECOND / 2;
    }
    if (!isDeepStrictEqual(files, settled.value)) {
      settled.set(files);
    }
    return undefined;
  });
}
