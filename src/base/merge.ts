import { isRecord } from './data.ts';

type Settings = Readonly<Record<string, unknown>>;

/** Maps merge key by key; anything else, a list too, is replaced whole. */
export function merged(own: Settings, extra: Settings): Settings {
  const overrides = Object.entries(extra).map(([key, value]) => {
    const under = own[key];
    return [key, isRecord(under) && isRecord(value) ? merged(under, value) : value];
  });
  return { ...own, ...Object.fromEntries(overrides) };
}
