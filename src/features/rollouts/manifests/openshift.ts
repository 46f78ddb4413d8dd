import * as z from 'zod';
import { ROLE_LABEL, SERVER_POOL, WORKER_POOL } from '../../../model/resources.ts';
import { BadField, type FieldPath, parseAt } from '../resources/fields.ts';
import { type ConfigSpec, type Rule, ruleSchema } from '../resources/machine-config.ts';
import { refused, withoutBlanks } from './ignition.ts';

const OPENSHIFT_ROLE_LABEL = 'machineconfiguration.openshift.io/role';

function translateLabel(key: string): string {
  return key === OPENSHIFT_ROLE_LABEL ? ROLE_LABEL : key;
}

export function translateLabels<T>(labels: Readonly<Record<string, T>>): Record<string, T> {
  return Object.fromEntries(Object.entries(labels).map(([key, value]) => [translateLabel(key), value]));
}

const selector = z
  .looseObject({
    matchLabels: z
      .record(z.string(), z.unknown())
      .transform((labels) => translateLabels(labels))
      .nullish(),
    matchExpressions: z.array(z.looseObject({ key: z.string().transform(translateLabel) })).nullish(),
  })
  .transform((parsed) => Object.fromEntries(Object.entries(parsed).filter(([, value]) => value !== null)));

const poolSchema = z.looseObject({ machineConfigSelector: selector.optional(), nodeSelector: selector.optional() });

/** OpenShift's pool as holdfast's, still to be checked. */
export function convertPool(name: string, value: unknown): object {
  const given = Object.entries(value ?? {}).filter(
    ([, field]) => withoutBlanks(field) !== undefined || field?.matchLabels,
  );
  // `configuration` is the operator's own output, which a manifest saved from a cluster carries along.
  const { configuration, pinnedImageSets, osImageStream, ...spec } = parseAt(poolSchema, Object.fromEntries(given), [
    'spec',
  ]);
  const images = refused('holdfast does not manage images');
  parseAt(z.object({ pinnedImageSets: images, osImageStream: images }), { pinnedImageSets, osImageStream }, ['spec']);
  const stock = JSON.stringify({ matchLabels: { [`node-role.kubernetes.io/${name}`]: '' } });
  const byRole = (name === SERVER_POOL || name === WORKER_POOL) && JSON.stringify(spec.nodeSelector) === stock;
  return byRole ? { ...spec, nodeSelector: undefined } : spec;
}

const service = z.strictObject({ serviceName: z.string() });
const actions = z.array(
  z.discriminatedUnion('type', [
    z.strictObject({ type: z.enum(['None', 'Drain', 'Reboot', 'DaemonReload']) }),
    z.strictObject({ type: z.literal('Reload'), reload: service }),
    z.strictObject({ type: z.literal('Restart'), restart: service }),
  ]),
);

const operatorSchema = z.strictObject({
  nodeDisruptionPolicy: z
    .strictObject({
      files: z.array(z.strictObject({ path: z.string(), actions })).optional(),
      units: z.array(z.strictObject({ name: z.string(), actions })).optional(),
      sshkey: z.strictObject({ actions }).optional(),
    })
    .optional(),
  managedBootImages: refused("holdfast does not manage the host's OS image"),
  // Settings of OpenShift's operator itself, with no bearing on hosts.
  logLevel: z.string().optional(),
  operatorLogLevel: z.string().optional(),
  managementState: z.string().optional(),
});

function toRule(subject: Rule, given: z.infer<typeof actions>, at: FieldPath): Rule {
  const rule = {
    ...subject,
    reload: given.flatMap((action) => (action.type === 'Reload' ? [action.reload.serviceName] : [])),
    restart: given.flatMap((action) => (action.type === 'Restart' ? [action.restart.serviceName] : [])),
    drain: given.some(({ type }) => type === 'Drain') || undefined,
    reboot: given.some(({ type }) => type === 'Reboot') || undefined,
  };
  // DaemonReload needs no counterpart: systemd is told of every change to its files.
  return parseAt(ruleSchema, withoutBlanks(rule), ['spec', 'nodeDisruptionPolicy', ...at]);
}

/** The node disruption policy of OpenShift's MachineConfiguration, as a config that holds only rules. */
export function convertDisruptionPolicy(value: unknown): ConfigSpec {
  const policy = parseAt(operatorSchema, withoutBlanks(value) ?? {}, ['spec']).nodeDisruptionPolicy;
  if (!policy) {
    throw new BadField(['spec', 'nodeDisruptionPolicy'], 'is missing, and is all that holdfast takes from this kind');
  }
  const { files = [], units = [], sshkey } = policy;
  return {
    disruption: [
      ...files.map((file, index) => toRule({ path: file.path.replace(/\/$/, '') }, file.actions, ['files', index])),
      ...units.map((unit, index) => toRule({ unit: unit.name }, unit.actions, ['units', index])),
      ...(sshkey ? [toRule({ sshKeys: true }, sshkey.actions, ['sshkey'])] : []),
    ],
  };
}
