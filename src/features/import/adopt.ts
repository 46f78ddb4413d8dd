import { BadInput } from '../../base/errors.ts';
import type { Progress } from '../../base/progress.ts';
import { convert, isForeign, remarksOn, toYaml } from './convert.ts';

/** The text of a holdfast config for a file given to --config: its own, or that of another tool's file, converted. */
export function adoptConfig(text: string, name: string, progress: Progress): string {
  if (!isForeign({ name, text })) {
    return text;
  }
  const imported = convert([{ name, text }]);
  const lost = imported.notCarried.filter(({ safeguard }) => safeguard);
  if (lost.length > 0) {
    const lines = remarksOn({ notCarried: lost, notes: [] });
    throw new BadInput(
      [`${name} has settings for access, audit, encryption or policy that would be lost:`, ...lines].join('\n'),
      {
        fix: 'Nothing was changed. To go on without them, run "holdfast import FILE --only config > holdfast.yaml", add what should take their place, and give that file to --config.',
      },
    );
  }
  for (const remark of remarksOn(imported)) {
    progress.warn(remark);
  }
  if (imported.machineConfigs.length > 0) {
    const command = 'holdfast import FILE --only machine-configs | holdfast apply -f -';
    progress.warn(`${name} also has files, units or sysctls for hosts. Once the cluster is up, run: ${command}`);
  }
  return toYaml([imported.config]);
}
