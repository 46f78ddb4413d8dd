// The fields of k3s's HelmChart and HelmChartConfig. What passes here is safe to put on Helm's command line.
import * as z from 'zod';
import { isRecord } from '../../base/data.ts';
import { BadInput } from '../../base/errors.ts';
import { checkDocument } from '../../base/yaml.ts';
import * as value from '../../model/config/values.ts';

const reference = z.strictObject({ name: value.domain });
const noJob = z.never({ error: 'is not honoured, since Helm runs in no pod; remove it' }).optional();
const text = z.string().trim();

/** Helm would read a comma or an equals sign in a key as the start of a file's name. */
const setKey = z
  .string()
  .regex(/^([^\\,=\p{Cc}]|\\\.){1,500}$/u, 'must be a path such as image.tag, with no comma or "="');

const NOT_A_TIME = 'must be a time such as 300s or 10m';
export const timeoutSchema = z.string({ error: NOT_A_TIME }).regex(/^(\d{1,5}[hms]){1,3}$/, NOT_A_TIME);

const shared = {
  valuesContent: z.string().optional(),
  values: z.record(z.string(), z.unknown()).optional(),
  valuesSecrets: z
    .array(
      reference.extend({
        keys: z.array(z.string().regex(/^[-.\w]{1,253}$/, 'is not the key of a Secret')).default([]),
        ignoreUpdates: z.boolean().default(false),
      }),
    )
    .max(50)
    .default([]),
  failurePolicy: z.enum(['reinstall', 'retry', 'abort']).optional(),
};

const configSchema = z.strictObject(shared);

const chartSchema = z.strictObject({
  ...shared,
  chart: text.optional(),
  repo: text.optional(),
  version: z
    .string({ error: 'must be text; put it in quotes' })
    .regex(/^[\w^~<>=!* ][-\w.+^~<>=!*|, ]{0,127}$/, 'must be a version such as 1.2.3, or a range')
    .optional(),
  chartContent: text.optional(),
  targetNamespace: value.dnsLabel.optional(),
  createNamespace: z.boolean().default(false),
  set: z
    .record(
      setKey,
      z.union([z.string(), z.int(), z.boolean()], { error: 'must be text, a whole number, true or false' }),
    )
    .default({}),
  timeout: timeoutSchema.default('5m'),
  backOffLimit: z.int().min(0).optional(),
  takeOwnership: z.boolean().default(false),
  authSecret: reference.optional(),
  authPassCredentials: z.boolean().default(false),
  dockerRegistrySecret: reference.optional(),
  repoCA: z.string().optional(),
  repoCAConfigMap: reference.optional(),
  insecureSkipTLSVerify: z.boolean().default(false),
  plainHTTP: z.boolean().default(false),
  // Helm runs on a server, so every chart can come before the pod network.
  bootstrap: z.boolean().optional(),
  helmVersion: z.literal('v3', { error: 'must be v3 or left out' }).optional(),
  driver: z.literal('secret', { error: 'is not honoured: releases are kept in Secrets' }).optional(),
  jobImage: noJob,
  securityContext: noJob,
  podSecurityContext: noJob,
});

export type ChartSpec = z.output<typeof chartSchema>;
export type ValuesSpec = z.output<typeof configSchema>;

export type ChartSource =
  | { readonly kind: 'content' }
  | { readonly kind: 'archive' | 'oci'; readonly url: string }
  | { readonly kind: 'repository'; readonly url: string; readonly chart: string };

function read<T extends { values?: unknown }>(kind: string, spec: unknown, schema: z.ZodType<T>): T {
  const given = isRecord(spec) ? spec : {};
  // To k3s, a field that is the empty text is left out.
  const fields = Object.fromEntries(Object.entries(given).filter(([, each]) => each !== ''));
  const checked = checkDocument({ value: { spec: fields }, locate: () => kind }, z.object({ spec: schema })).spec;
  // The check drops every null, with which values take a chart's default away.
  return { ...checked, values: checked.values && given.values };
}

export function readChartSpec(spec: unknown): ChartSpec {
  return read('HelmChart', spec, chartSchema);
}

export function readConfigSpec(spec: unknown): ValuesSpec {
  return read('HelmChartConfig', spec, configSchema);
}

/** Never a path on the host. An address may hold a password, so no error quotes one. */
export function sourceOf({ chart, repo, chartContent }: ChartSpec): ChartSource {
  if (chartContent) {
    return { kind: 'content' };
  }
  if (!chart) {
    throw new BadInput('spec.chart or spec.chartContent is needed');
  }
  if (`${chart}${repo}`.includes('%{KUBERNETES_API}%')) {
    throw new BadInput('spec.chart is on the static file server of k3s; put the archive in spec.chartContent');
  }
  const isAddress = (url: string): boolean =>
    /^(https?|oci):\/\/[^\s/\p{Cc}][^\s\p{Cc}]*$/u.test(url) && URL.canParse(url);
  const oci = (url: string): ChartSource => {
    if (new URL(url).username || new URL(url).password) {
      throw new BadInput('an oci:// address cannot hold a login; use spec.authSecret');
    }
    return { kind: 'oci', url };
  };
  if (isAddress(chart)) {
    return chart.startsWith('oci:') ? oci(chart) : { kind: 'archive', url: chart };
  }
  if (!repo || !/^\w[-.\w]{0,252}$/.test(chart)) {
    throw new BadInput(
      "spec.chart must be a name beside spec.repo, or an http, https or oci:// address; a host's file goes in spec.chartContent",
    );
  }
  if (!isAddress(repo)) {
    throw new BadInput('spec.repo must be an http, https or oci:// address');
  }
  return repo.startsWith('oci:')
    ? oci(`${repo.replace(/\/+$/, '')}/${chart}`)
    : { kind: 'repository', url: repo, chart };
}
