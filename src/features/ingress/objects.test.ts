import { expect, test } from 'vitest';
import { pathOf } from '../../runtime/objects/objects.ts';
import { type IngressClass, traefikArguments, traefikObjects } from './objects.ts';

const DEFAULT = 'ingressclass.kubernetes.io/is-default-class';
const wishes = { version: '3.7.1', extraArgs: {}, classes: [] };

test('it is the default class, and serves Ingresses of no class, only while no other is the default', () => {
  const stance = (classes: IngressClass[]): unknown[] => [
    traefikObjects({ ...wishes, classes }).find(({ kind }) => kind === 'IngressClass')?.metadata.annotations?.[DEFAULT],
    traefikArguments({ ...wishes, classes }).includes('--providers.kubernetesingress.ingressclass=traefik'),
  ];
  const own = traefikObjects(wishes).filter(({ kind }) => kind === 'IngressClass');
  expect(own.map(pathOf)).toEqual(['/apis/networking.k8s.io/v1/ingressclasses/traefik']);
  expect(stance([...own, { metadata: { name: 'nginx' } }])).toEqual(['true', false]);
  expect(stance([...own, { metadata: { name: 'nginx', annotations: { [DEFAULT]: 'true' } } }])).toEqual([
    'false',
    true,
  ]);
});

test("a flag replaces holdfast's own in any case", () => {
  const args = traefikArguments({ ...wishes, extraArgs: { '--Log.Level': ['DEBUG'], accessLog: ['true'] } });
  expect(args.filter((each) => /log/i.test(each))).toEqual(['--log.level=DEBUG', '--accessLog=true']);
});
