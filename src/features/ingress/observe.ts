import type { Kubernetes } from '../../base/clients/kubernetes.ts';

interface DaemonSet {
  readonly status?: Partial<Record<'desiredNumberScheduled' | 'numberReady' | 'updatedNumberScheduled', number>>;
}

interface Service {
  readonly status?: { readonly loadBalancer?: { readonly ingress?: readonly { ip?: string; hostname?: string }[] } };
}

export interface Observed {
  readonly ready: number;
  readonly addresses: string[];
  readonly flaws: string[];
}

export async function observe(api: Kubernetes, signal?: AbortSignal): Promise<Observed> {
  const pods = await api.find<DaemonSet>('/apis/apps/v1/namespaces/kube-system/daemonsets/traefik', { signal });
  const service = await api.find<Service>('/api/v1/namespaces/kube-system/services/traefik', { signal });
  const {
    desiredNumberScheduled: wanted = 0,
    numberReady: ready = 0,
    updatedNumberScheduled: updated = 0,
  } = pods?.status ?? {};
  const addresses = service?.status?.loadBalancer?.ingress?.flatMap(({ ip, hostname }) => ip ?? hostname ?? []) ?? [];
  const flaws = [
    (ready === 0 || ready < wanted) && `Traefik is ready on ${ready} of ${wanted} nodes`,
    updated < wanted && `Traefik has its present version and arguments on ${updated} of ${wanted} nodes`,
    addresses.length === 0 && 'the Service kube-system/traefik has no address',
  ];
  return { ready, addresses, flaws: flaws.filter((flaw) => flaw !== false) };
}
