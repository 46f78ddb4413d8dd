import type { Distribution } from '../../../model/finding.ts';
import type { Cause } from '../cause.ts';
import { CERTIFICATES } from './certificates.ts';
import { ETCD } from './etcd.ts';
import { HOST } from './host.ts';
import { JOINING } from './joining.ts';
import { KUBELET } from './kubelet.ts';
import { LIVE } from './live.ts';
import { NETWORK } from './network.ts';
import { NOISE } from './noise.ts';
import { RUNTIME } from './runtime.ts';
import { SYMPTOMS } from './symptoms.ts';
import { UPDATES } from './updates.ts';

/** Every cause, under the headings of the docs' table. */
export const CAUSE_GROUPS: Readonly<Record<string, readonly Cause[]>> = {
  Host: HOST,
  Kubelet: KUBELET,
  'Container runtime': RUNTIME,
  Certificates: CERTIFICATES,
  Joining: JOINING,
  etcd: ETCD,
  Network: NETWORK,
  'Updates and the API': UPDATES,
  'Found only by doctor': LIVE,
  Symptoms: SYMPTOMS,
  Noise: NOISE,
};

export const CAUSES: readonly Cause[] = Object.values(CAUSE_GROUPS).flat();

export function findCause(id: string): Cause | undefined {
  return CAUSES.find((cause) => cause.id === id);
}

export function fixFor(cause: Cause, distribution: Distribution | undefined): string {
  return (distribution && cause.fixOn?.[distribution]) ?? cause.fix;
}
