import type { Kubernetes } from '../../base/clients/kubernetes.ts';
import { someOf } from '../../base/text.ts';
import type { Config } from '../../model/config/schema.ts';
import { listRoster } from '../../runtime/roster.ts';
import { CHARTS_NAMESPACE, HELM_GROUP } from '../manifests/charts.ts';
import { readClaims } from '../manifests/claims.ts';
import { ownershipOf } from './definitions.ts';

/** Release 0.1 could not apply a HelmChart, such as one that came with a folder from k3s. A chart may take any port. */
export async function news(api: Kubernetes, config: Config): Promise<string[]> {
  if (!config.charts.enabled || (await ownershipOf(api)) !== 'missing') {
    return [];
  }
  const servers = (await listRoster(api)).filter(({ role }) => role === 'server');
  const waiting = [...(await readClaims(api, servers))].flatMap(([server, claims]) =>
    claims
      .filter(({ apiVersion, kind, leaving }) => apiVersion === `${HELM_GROUP}/v1` && kind === 'HelmChart' && !leaving)
      .filter(({ namespace }) => namespace === CHARTS_NAMESPACE)
      .map(({ name, file }) => `${name} (${file} on ${server})`),
  );
  return waiting[0]
    ? [`Helm will install these HelmCharts of the manifests folder, unless you remove them: ${someOf(waiting, 10)}`]
    : [];
}
