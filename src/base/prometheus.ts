import { SECOND, withDeadline } from './time.ts';

export type Sample = readonly [labels: Readonly<Record<string, string>>, value: number];

export interface Family {
  /** Without the "holdfast_" that every name starts with, unless it is one of Prometheus's own "process_" names. */
  readonly name: string;
  readonly type: 'gauge' | 'counter';
  readonly help: string;
  readonly samples: readonly Sample[];
}

/** A family of one sample without labels, or of none if there is no value. */
function samplesOf(values: readonly Sample[] | number | boolean | undefined): readonly Sample[] {
  if (values === undefined) {
    return [];
  }
  return typeof values === 'object' ? values : [[{}, Number(values)]];
}

export function gauge(name: string, help: string, values: readonly Sample[] | number | boolean | undefined): Family {
  return { name, type: 'gauge', help, samples: samplesOf(values) };
}

export function counter(name: string, help: string, values: readonly Sample[] | number | undefined): Family {
  return { name: `${name}_total`, type: 'counter', help, samples: samplesOf(values) };
}

/** Prometheus counts time in seconds. */
export function seconds(milliseconds: number): number {
  return Math.round(milliseconds / SECOND);
}

/** How long a source may wait for another program. A scrape is wanted most when something hangs. */
export const SOURCE_TIMEOUT: number = SECOND;

export function sourceUp(source: string, answered: boolean): Family {
  return gauge('source_up', 'Whether a source of these metrics answered.', [[{ source }, Number(answered)]]);
}

/** A source's families or, if it fails or hangs, only the word that it is down. */
export function fromSource(source: string, read: () => Promise<Family[]>): Promise<Family[]> {
  return withDeadline({ what: source, timeout: 2 * SOURCE_TIMEOUT }, read).catch(() => [sourceUp(source, false)]);
}

export const CONTENT_TYPE = 'text/plain; version=0.0.4; charset=utf-8';

function labelText(labels: Sample[0]): string {
  const pairs = Object.entries(labels).map(
    ([key, value]) => `${key}="${value.replace(/[\\"]/g, '\\$&').replaceAll('\n', '\\n')}"`,
  );
  return pairs.length > 0 ? `{${pairs.join(',')}}` : '';
}

/** Prometheus's text format. It takes a name once, so families of one name are joined. */
export function formatMetrics(families: readonly Family[]): string {
  const byName = new Map<string, Family>();
  for (const family of families) {
    const earlier = byName.get(family.name)?.samples ?? [];
    byName.set(family.name, { ...family, samples: [...earlier, ...family.samples] });
  }
  const blocks = [...byName.values()]
    .filter(({ samples }) => samples.length > 0)
    .map(({ name, type, help, samples }) => {
      const full = name.startsWith('process_') ? name : `holdfast_${name}`;
      const lines = samples.map(([labels, value]) => `${full}${labelText(labels)} ${value}\n`);
      return `# HELP ${full} ${help}\n# TYPE ${full} ${type}\n${lines.join('')}`;
    });
  return blocks.join('');
}
