import { type Kubernetes, unlessExists } from '../../base/clients/kubernetes.ts';
import type { KubernetesObject } from '../../base/clients/kubernetes-types.ts';
import type { AddOnState } from '../../model/add-on.ts';

export const PROVISIONER = 'holdfast.dev/local';
/** As in k3s, so that charts which name that class work. */
export const CLASS_NAME = 'local-path';

const CLASSES = '/apis/storage.k8s.io/v1/storageclasses';
const IS_DEFAULT = 'storageclass.kubernetes.io/is-default-class';

export interface StorageClass extends KubernetesObject {
  readonly provisioner: string;
  readonly reclaimPolicy?: string;
  readonly volumeBindingMode?: string;
  readonly mountOptions?: readonly string[];
  readonly parameters?: Readonly<Record<string, string>>;
}

export type Standing = Omit<AddOnState, 'id'>;

export const OFF: Standing = { state: 'off', summary: 'storage.enabled is false' };
export const UNSETTLED: Standing = { state: 'on', summary: `the class ${CLASS_NAME} has not been seen yet` };

export function listClasses(api: Kubernetes, signal?: AbortSignal): Promise<StorageClass[]> {
  return api.list<StorageClass>(CLASSES, { signal });
}

function isDefault({ metadata: { annotations = {} } }: StorageClass): boolean {
  return [IS_DEFAULT, 'storageclass.beta.kubernetes.io/is-default-class'].some((key) => annotations[key] === 'true');
}

function named(classes: readonly StorageClass[]): StorageClass | undefined {
  return classes.find(({ metadata }) => metadata.name === CLASS_NAME);
}

export function standingOf(classes: readonly StorageClass[]): Standing {
  const own = named(classes);
  const rival = classes.find((each) => each !== own && isDefault(each));
  if (own && own.provisioner !== PROVISIONER) {
    return { state: 'aside', summary: `the class ${CLASS_NAME} belongs to ${own.provisioner}` };
  }
  if (rival) {
    return { state: 'aside', summary: `${rival.metadata.name} is the default class, and ${CLASS_NAME} is not` };
  }
  return own ? { state: 'on', summary: `${CLASS_NAME} is the default class` } : UNSETTLED;
}

export type ClassStep = 'create' | 'remove' | 'mark' | undefined;

/** Only whether it is the default is kept, so an operator may replace the class with one that retains. */
export function nextStep(classes: readonly StorageClass[], enabled: boolean): ClassStep {
  const own = named(classes);
  if (!own) {
    return enabled ? 'create' : undefined;
  }
  if (own.provisioner !== PROVISIONER) {
    return undefined;
  }
  if (!enabled) {
    return 'remove';
  }
  return (own.metadata.annotations?.[IS_DEFAULT] === 'true') === (standingOf(classes).state === 'on')
    ? undefined
    : 'mark';
}

/** Gives the classes as they are afterwards. */
export async function keepClass(api: Kubernetes, enabled: boolean, signal: AbortSignal): Promise<StorageClass[]> {
  const classes = await listClasses(api, signal);
  const step = nextStep(classes, enabled);
  const { resourceVersion } = named(classes)?.metadata ?? {};
  const annotations = { [IS_DEFAULT]: String(standingOf(classes).state === 'on') };
  if (step === 'create') {
    const metadata = { name: CLASS_NAME, annotations };
    const made = { metadata, provisioner: PROVISIONER, volumeBindingMode: 'WaitForFirstConsumer' };
    await unlessExists(api.create(CLASSES, made, { signal }));
  } else if (step === 'mark') {
    await api.patch(`${CLASSES}/${CLASS_NAME}`, { metadata: { resourceVersion, annotations } }, { signal });
  } else if (step === 'remove') {
    await api.remove(`${CLASSES}/${CLASS_NAME}`, { preconditions: { resourceVersion }, signal });
  }
  return step ? listClasses(api, signal) : classes;
}
