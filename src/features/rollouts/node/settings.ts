// A node's side of a ClusterConfig: whether it can take one, and how it is put in force.

import { isDeepStrictEqual } from 'node:util';
import { Failure, messageOf } from '../../../base/errors.ts';
import { waitFor } from '../../../base/retry.ts';
import { MINUTE } from '../../../base/time.ts';
import { type Config, requireFit } from '../../../model/config/schema.ts';
import { virtualAddressOf } from '../../../model/config/virtual-address.ts';
import { clusterConfigFile, isFromCluster, readClusterSources } from '../../../runtime/config/from-cluster.ts';
import { isUndone, type ReadConfig, readConfigRecords } from '../../../runtime/config/in-force.ts';
import { type ConfigSource, parseSources, readHostSources } from '../../../runtime/config/load.ts';
import { requireSafeChange } from '../../../runtime/config/safe-change.ts';
import { changedSettings, valueAt } from '../../../runtime/config/settings.ts';
import type { NodeContext } from '../../../runtime/context.ts';
import { allPrograms } from '../../../runtime/features.ts';
import { readHostFacts } from '../../../runtime/programs/host-facts.ts';
import type { AnswerOf } from '../../../runtime/routes/call.ts';
import { outcomeOfTrial, trialStatus } from '../../config/trial/outcome.ts';
import { requireProgramsAccept } from '../../config/try/try-on-programs.ts';
import { fingerprintOf } from '../../health/units.ts';
import { findClash } from '../../pod-network/pod-range.ts';
import { siteOf, whyTaken, whyUnusable } from '../../virtual-address/usable.ts';
import { sourcesOf, withoutOutgrownRange } from '../config/settings.ts';
import type { Layer } from '../resources/cluster-config.ts';
import type { foreseeSettings } from '../routes.ts';
import type { SettingsSwitch } from './host.ts';

/** The trouble is in the host's own files, whatever the cluster gives it. */
class OwnFault extends Failure {}

/** A reload takes these up too, and the cluster's settings must not get the blame for them. */
async function readOwn(): Promise<ConfigSource[]> {
  const own = await readHostSources();
  await parseSources(own);
  const { trial } = await readConfigRecords();
  const [tried, before] = [trial, trial?.fallback].map((kept) => kept?.sources.filter((each) => !isFromCluster(each)));
  if (isUndone(trial) && isDeepStrictEqual(own, tried) && !isDeepStrictEqual(own, before)) {
    throw new Failure(`it was rolled back because of ${trial?.failure?.settings}`);
  }
  return own;
}

/** No program fails for these, so no trial would stop them. */
async function requireUsableAddresses(context: NodeContext, next: Config): Promise<void> {
  const [running, cluster] = [context.config.value, context.cluster.value];
  const { podRange = cluster.podRange } = next;
  const clash = podRange !== cluster.podRange && podRange !== running.podRange && (await findClash(context, podRange));
  if (clash) {
    throw new Failure(`podRange cannot grow to ${podRange}: ${clash}`);
  }
  const address = virtualAddressOf(next, cluster);
  const isNew = address !== undefined && address !== running.api.virtualAddress;
  const flaw =
    isNew && (whyUnusable(address, await siteOf(address, cluster, context.members.list)) ?? (await whyTaken(address)));
  if (flaw) {
    throw new Failure(flaw);
  }
}

/** The config that this node would run with these from the cluster. Refuses what it could not run with. */
async function readNext(context: NodeContext, given: readonly ConfigSource[], tries: boolean): Promise<ReadConfig> {
  const own = await readOwn().catch((cause: unknown) => {
    throw new OwnFault(`the host's own config must be mended first: ${messageOf(cause)}`, { cause });
  });
  const sources = [...given, ...own];
  const next = { sources, config: await parseSources(sources) };
  const [running, cluster] = [context.config.value, context.cluster.value];
  requireFit(next.config, cluster, context.node.value.name);
  await requireSafeChange(next.config, sources, running);
  await requireUsableAddresses(context, next.config);
  if (tries) {
    await requireProgramsAccept(next, running);
  }
  return next;
}

async function programsRestartedBy({ node, cluster, config, installed }: NodeContext, next: Config): Promise<string[]> {
  const inputs = {
    node: node.value,
    installed: installed.value,
    host: await readHostFacts(),
    kubeletSerial: undefined,
  };
  const grown = { ...cluster.value, podRange: next.podRange ?? cluster.value.podRange };
  const before = await allPrograms({ ...inputs, cluster: cluster.value, config: config.value });
  const after = await allPrograms({ ...inputs, cluster: grown, config: next });
  const [old, fresh] = [before, after].map((all) => new Map(all.map((each) => [each.name, fingerprintOf(each)])));
  return [...new Set([...before, ...after].map(({ name }) => name))].filter(
    (name) => old?.get(name) !== fresh?.get(name),
  );
}

/** What these layers would do to this node. Nothing changes. */
export async function foresee(
  context: NodeContext,
  layers: readonly Layer[],
  tries: boolean,
): Promise<AnswerOf<typeof foreseeSettings>> {
  const given = withoutOutgrownRange(context.cluster.value, sourcesOf(layers));
  try {
    const { config } = await readNext(context, given, tries);
    const asked = await parseSources(given);
    const overridden = changedSettings(config, asked)
      .filter((setting) => layers.some(({ spec }) => valueAt(spec, setting) !== undefined))
      .map((setting) => setting.join('.'));
    return { restart: await programsRestartedBy(context, config), overridden };
  } catch (error) {
    if (!(error instanceof Failure)) {
      throw error;
    }
    return { restart: [], overridden: [], refusal: { reason: error.message, isOwn: error instanceof OwnFault } };
  }
}

export function settingsSwitch(context: NodeContext): SettingsSwitch {
  async function confirm(signal: AbortSignal): Promise<void> {
    const patience = { what: 'the programs to run with the new config', timeout: 10 * MINUTE, interval: 250, signal };
    await waitFor(patience, async () => {
      const status = trialStatus.answer.parse(context.status());
      const refused = status.problems.find(({ id }) => id === 'config-refused');
      if (refused) {
        throw new Failure(refused.message);
      }
      return outcomeOfTrial(status);
    });
  }

  return {
    async plan(layers, tries) {
      const [before, after] = [
        await readClusterSources(),
        withoutOutgrownRange(context.cluster.value, sourcesOf(layers)),
      ];
      if (isDeepStrictEqual(before, after)) {
        return undefined;
      }
      const { config } = await readNext(context, after, tries);
      return { before, after, matters: !isDeepStrictEqual(config, context.config.value) };
    },
    write: (sources) => clusterConfigFile.write({ sources: withoutOutgrownRange(context.cluster.value, sources) }),
    async activate(signal) {
      await context.reload();
      await confirm(signal);
    },
    confirm,
  };
}
