import { closest } from 'fastest-levenshtein';
import { BadInput } from '../../base/errors.ts';
import { COMPONENT_NAMES, VERSION_PATTERN, type Versions } from '../../model/config/components.ts';

/** Reads arguments such as "etcd=3.5.16". A version alone is that of Kubernetes. */
export function parsePins(words: readonly string[]): Partial<Versions> {
  const pins: Partial<Versions> = {};
  for (const word of words) {
    const separator = word.indexOf('=');
    const name = separator < 0 ? 'kubernetes' : word.slice(0, separator).trim().toLowerCase();
    const version = word
      .slice(separator + 1)
      .trim()
      .replace(/^v/i, '');
    const component = COMPONENT_NAMES.find((known) => known === name);
    if (component === undefined) {
      throw new BadInput(`there is no component "${name}"; did you mean "${closest(name, COMPONENT_NAMES)}"?`);
    }
    if (!VERSION_PATTERN.test(version)) {
      throw new BadInput(`"${word}" is not a version`, { fix: 'Write it as 1.34.3, or as etcd=3.5.16.' });
    }
    if (pins[component] !== undefined && pins[component] !== version) {
      throw new BadInput(`${component} is given as both ${pins[component]} and ${version}`);
    }
    pins[component] = version;
  }
  return pins;
}
