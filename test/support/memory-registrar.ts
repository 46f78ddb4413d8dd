// A signing server whose API and address book are in memory, for unit tests of who is given certificates.
import { ApiError, type Kubernetes } from '../../src/base/clients/kubernetes.ts';
import { newKey, publicKeyOf } from '../../src/base/x509/keys.ts';
import type { Renewal } from '../../src/features/certificates/routes.ts';
import type { Registrar } from '../../src/features/certificates/signing.ts';
import { clusterSettingsOf } from '../../src/model/config/schema.ts';
import { parseConfig } from '../../src/runtime/config/load.ts';
import { type Member, MemberBook } from '../../src/runtime/members.ts';
import { NODES } from '../../src/runtime/nodes.ts';
import { forEachLeaf } from '../../src/runtime/pki/leaves.ts';
import { enrol } from '../../src/runtime/roster.ts';
import type { Call } from '../../src/runtime/routes/route.ts';
import type { Role } from '../../src/runtime/state.ts';
import { PINNED } from '../../src/runtime/store/catalogue.ts';

interface Kept {
  metadata: { name: string; labels?: Record<string, string> };
  stringData?: Record<string, string>;
}

function memoryApi(): Kubernetes {
  const objects = new Map<string, Kept>();
  const below = (path: string) => [...objects].filter(([key]) => key.startsWith(`${path}/`)).map(([, each]) => each);
  const put = async (path: string, { stringData, ...object }: Kept) => {
    const encoded = Object.entries(stringData ?? {}).map(([key, text]) => [key, Buffer.from(text).toString('base64')]);
    objects.set(path, { ...object, ...(stringData && { data: Object.fromEntries(encoded) }) });
    return objects.get(path);
  };
  return {
    find: async (path: string) => objects.get(path),
    get: async (path: string) => objects.get(path) ?? { items: below(path), metadata: {} },
    async list(path: string, { labelSelector = '' } = {}) {
      const [label = '', value] = labelSelector.split('=');
      return below(path).filter(({ metadata }) => metadata.labels?.[label] === value);
    },
    async create(path: string, object: Kept) {
      const own = `${path}/${object.metadata.name}`;
      if (objects.has(own)) {
        throw new ApiError(409, {});
      }
      return put(own, { ...object, ...(path === NODES && { spec: { podCIDR: '10.244.9.0/24' } }) });
    },
    apply: put,
    replace: put,
    remove: async (path: string) => objects.delete(path),
  } as unknown as Kubernetes;
}

export function hostNamed(name: string, address: string, role: Role = 'worker'): Member {
  return { name, address, role, generation: 1, publicKey: publicKeyOf(newKey()) };
}

/** The cluster has server1, which signs, and the given members. */
export async function memoryRegistrar(others: readonly Member[] = [], configText = ''): Promise<Registrar> {
  const self = hostNamed('server1', '192.0.2.1', 'server');
  const [api, config] = [memoryApi(), await parseConfig(configText, 'config.yaml')];
  await Promise.all([self, ...others].map((member) => enrol(api, member)));
  const store = { read: async () => undefined, write: async () => {}, remove: async () => {} };
  return {
    api,
    config,
    members: new MemberBook(store as never, [self, ...others]),
    node: { ...self, versions: PINNED, seeds: [], registered: true },
    cluster: { id: '0'.repeat(16), ...clusterSettingsOf(config), epoch: 1, gossipKeys: ['c2VjcmV0'] },
  };
}

export function callFrom({ address, publicKey }: Member): Call {
  return { remoteAddress: address, publicKey, caller: undefined, signal: new AbortController().signal };
}

export async function renewalOf({ name, address, generation }: Member): Promise<Renewal> {
  const publicKeys = await forEachLeaf(async () => publicKeyOf(newKey()));
  return { name, address, generation, time: Date.now(), publicKeys };
}

/** As the node's kubelet does. */
export async function beat({ api }: Registrar, name: string, time: number = Date.now()): Promise<void> {
  const path = `/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/${name}`;
  await api.apply(path, { metadata: { name }, spec: { renewTime: new Date(time).toISOString() } });
}
