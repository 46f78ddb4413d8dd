// An upgrade is a roll-out like any other, so it could change host files that nobody asked it to.
import { isDeepStrictEqual } from 'node:util';
import type { Kubernetes } from '../../../base/clients/kubernetes.ts';
import { Failure } from '../../../base/errors.ts';
import type { Progress } from '../../../base/progress.ts';
import { someOf } from '../../../base/text.ts';
import { collections } from '../../../model/resources.ts';
import { changedKeys, settingsOf } from '../config/entries.ts';
import { render } from '../config/render.ts';
import { listConfigs } from '../resources/cluster-config.ts';
import type { NodeRecord } from '../resources/node-record.ts';
import type { Pool } from '../resources/pool.ts';
import { adviceFor } from './problems.ts';
import { fetchRendered } from './renderings.ts';

export async function protectHostFiles(api: Kubernetes, pools: readonly Pool[], progress: Progress): Promise<void> {
  await refuseHaltedConfigs(api, pools);
  await refuseOtherRendering(api, pools);
  await protectFixes(api, progress);
}

/** New versions make a new target, which lifts a halt. The config that caused it would then ride along unannounced. */
async function refuseHaltedConfigs(api: Kubernetes, pools: readonly Pool[]): Promise<void> {
  for (const { metadata, status } of pools.filter((pool) => pool.status?.halt)) {
    const [halted, last] = await Promise.all(
      [status?.target, status?.history?.[0]].map((name) => fetchRendered(api, name)),
    );
    if (halted && !isDeepStrictEqual(halted.host, last?.host)) {
      throw new Failure(
        `pool ${metadata.name} is halted at a change of its MachineConfigs or ClusterConfigs, which an upgrade would roll on`,
        {
          fix: `${adviceFor('Halted', metadata.name)} Nothing was changed.`,
        },
      );
    }
  }
}

/** Release 0.1 let a shared MachineConfig beat a custom pool's own by its name. Such a pool would get other files. */
async function refuseOtherRendering(api: Kubernetes, pools: readonly Pool[]): Promise<void> {
  const configs = await listConfigs(api);
  for (const { metadata, spec, status } of pools.filter((pool) => pool.spec?.nodeSelector && !pool.spec.paused)) {
    const { name } = metadata;
    const present = status?.rendered ? await fetchRendered(api, status.rendered) : undefined;
    const changed = present
      ? changedKeys(settingsOf(present.host), settingsOf(render(name, spec ?? {}, configs).host))
      : [];
    if (changed.length > 0) {
      throw new Failure(
        `the upgrade would also change ${someOf(changed)} in pool ${name}, whose own MachineConfigs now beat those of the roles worker and all`,
        {
          fix: `Take that out of the config that should lose, or run "holdfast rollout pause ${name}" and resume when it suits. Nothing was changed.`,
        },
      );
    }
  }
}

/** A node of release 0.1, which does not report what it manages, drops its fixes with any order and keeps no copy. */
async function protectFixes(api: Kubernetes, progress: Progress): Promise<void> {
  const records = (await api.list<NodeRecord>(collections.records)).filter(({ status }) => !status?.manages);
  const fixed = records.filter(({ status }) => status?.fixedLocally).map(({ metadata }) => metadata.name);
  if (fixed.length > 0) {
    throw new Failure(`the upgrade would take away the local fix on ${someOf(fixed)}`, {
      fix: 'Apply the fix to the cluster, or take it away with "holdfast rollout undo --local". Nothing was changed.',
    });
  }
  for (const { metadata, status } of records.filter((record) => record.status?.drift)) {
    const paths = someOf((status?.drift ?? []).map(({ path }) => path));
    progress.warn(`${metadata.name} will overwrite ${paths}, changed by hand; copy first what you want to keep`);
  }
}
