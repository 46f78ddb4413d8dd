import { isWithin } from '../../../base/files.ts';
import type { Config } from '../../../model/config/schema.ts';
import { USUAL_HOSTS_FOLDER } from '../../registries/hosts.ts';
import { whyUnread } from '../../registries/usual-folder.ts';
import { BadField } from '../resources/fields.ts';
import type { ConfigSpec } from '../resources/machine-config.ts';
import { unitAt } from './entries.ts';

const OWN_NAMES = new Map([
  ['kubelet.service', 'holdfast-kubelet.service'],
  ['crio.service', 'holdfast-containerd.service'],
]);

function whyUnused(unit = ''): string | undefined {
  const own = OWN_NAMES.get(unit);
  return own && `${unit} does not run here, so this would do nothing; give ${own} a drop-in instead`;
}

function whyNoRegistryReads(path: string, config: Config | undefined): string | undefined {
  const why = whyUnread(path.slice(USUAL_HOSTS_FOLDER.length + 1), config);
  return why && `containerd would not read this file: ${why}`;
}

/** The first thing in a config that is meant for a program of holdfast's, in a place where that program never looks. */
export function findInert(spec: ConfigSpec, config: Config | undefined): BadField | undefined {
  for (const [index, { path }] of (spec.files ?? []).entries()) {
    const reason = isWithin(path, USUAL_HOSTS_FOLDER) ? whyNoRegistryReads(path, config) : whyUnused(unitAt(path));
    if (reason) {
      return new BadField(['spec', 'files', index, 'path'], reason);
    }
  }
  for (const [index, { name, contents, dropins }] of (spec.units ?? []).entries()) {
    const reason = (contents || dropins?.length) && whyUnused(name);
    if (reason) {
      return new BadField(['spec', 'units', index, 'name'], reason);
    }
  }
  return undefined;
}
