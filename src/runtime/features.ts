// What is derived from the list of features. The list is in src/app, which nothing may import, and so is handed down.

import type { Kubernetes } from '../base/clients/kubernetes.ts';
import type { Family } from '../base/prometheus.ts';
import { fromSource } from '../base/prometheus.ts';
import type { Config } from '../model/config/schema.ts';
import { PROGRAM_NAMES, type Program } from '../model/program.ts';
import type { DoctorCheck } from './checks/doctor.ts';
import type { PreflightCheck } from './checks/preflight.ts';
import type { NodeContext } from './context.ts';
import type { Feature, Traces } from './feature.ts';
import type { Inputs } from './programs/inputs.ts';
import { isRoute, type Route } from './routes/route.ts';
import type { NodeState } from './state.ts';
import { compareVersions } from './store/versions.ts';

let features: readonly Feature[] | undefined;

export function registerFeatures(list: readonly Feature[]): void {
  features = list;
}

function loadAll<Module>(pick: (feature: Feature) => (() => Promise<Module>) | undefined): Promise<Module[]> {
  if (!features) {
    throw new Error('the features were not registered');
  }
  return Promise.all(features.flatMap((feature) => pick(feature)?.() ?? []));
}

/** The programs that this node should run. */
export async function allPrograms(inputs: Inputs): Promise<Program[]> {
  const all = (await loadAll((feature) => feature.programs)).flatMap(({ programs }) => programs(inputs));
  return all.sort((one, other) => PROGRAM_NAMES.indexOf(one.name) - PROGRAM_NAMES.indexOf(other.name));
}

export async function allChecks(): Promise<{ preflight: PreflightCheck[]; doctor: DoctorCheck[] }> {
  const modules = await loadAll((feature) => feature.checks);
  return {
    preflight: modules.flatMap(({ preflight = [] }) => preflight),
    doctor: modules.flatMap(({ doctor = [] }) => doctor),
  };
}

export async function allTraces(wishes: { config: Config; purge: boolean }): Promise<Traces[]> {
  return (await loadAll((feature) => feature.traces)).map(({ traces }) => traces(wishes));
}

/** What this release does to a cluster that the releases `running` did not. */
export async function allNews(
  running: readonly string[],
  ...inputs: [Kubernetes, Config, NodeState]
): Promise<string[]> {
  const isNew = (since: string): boolean => running.some((version) => compareVersions(version, since) < 0);
  const modules = await loadAll(({ news }) => (news && isNew(news.since) ? news.load : undefined));
  return (await Promise.all(modules.map(({ news }) => news(...inputs)))).flat();
}

export async function allRoutes(): Promise<Route[]> {
  const modules = [await import('./routes/common.ts'), ...(await loadAll((feature) => feature.routes))];
  return modules.flatMap((module) => Object.values(module).filter(isRoute));
}

/** A feature that fails or hangs shows in holdfast_source_up, and costs no other its metrics. */
export async function allMetrics(context: NodeContext): Promise<Family[]> {
  const gathered = await loadAll(
    ({ name, metrics }) => metrics && (() => fromSource(name, async () => (await metrics()).metrics(context))),
  );
  return gathered.flat();
}
