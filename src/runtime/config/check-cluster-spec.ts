import { BadInput } from '../../base/errors.ts';
import { checkDocument, withoutNulls, type YamlDocument } from '../../base/yaml.ts';
import { configSchema } from '../../model/config/schema.ts';
import { type ClusterSpec, findUnfit } from './cluster-spec.ts';

const FAULTS_SHOWN = 20;

/** Gives the spec of the ClusterConfig of this name, or refuses it with the place of each fault and a suggestion. */
export function checkClusterSpec(name: string, document: YamlDocument): ClusterSpec {
  checkDocument(document, configSchema);
  const spec = withoutNulls(document.value) as ClusterSpec;
  const faults = findUnfit(name, spec)
    .slice(0, FAULTS_SHOWN)
    .map(({ setting, problem }) => `${document.locate(setting, 'key')}: ${setting.join('.')} ${problem}`);
  if (faults.length > 0) {
    throw new BadInput(faults.join('\n'));
  }
  return spec;
}
