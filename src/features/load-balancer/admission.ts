import type { Manifest } from '../../runtime/objects/objects.ts';
import { ON_NODES, type Reserved } from './from-nodes.ts';
import { CONDITION } from './services.ts';

const apiVersion = 'admissionregistration.k8s.io/v1';
const metadata = { name: 'holdfast-load-balancer-ports' };

/**
 * kube-proxy follows a Service's new port at once, before its addresses can be taken away. Were that the API's port, they
 * might never be. So the API refuses that one edit.
 */
export function portPolicy({ numbers }: Reserved): Manifest[] {
  const onNodes = `oldObject.status.conditions.exists(c, c.type == '${CONDITION}' && c.reason == '${ON_NODES}')`;
  const spec = {
    failurePolicy: 'Ignore',
    matchConstraints: {
      resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['services'] }],
    },
    matchConditions: [
      {
        name: 'on-the-nodes-addresses',
        expression: `object.spec.type == 'LoadBalancer' && has(oldObject.status.conditions) && ${onNodes}`,
      },
    ],
    validations: [
      {
        expression: `!object.spec.ports.exists(p, p.port in [${numbers.join(', ')}])`,
        message: `this Service has the nodes' own addresses, where SSH and the cluster need the ports ${numbers.join(', ')}`,
      },
    ],
  };
  const binding = { policyName: metadata.name, validationActions: ['Deny'] };
  return [
    { apiVersion, kind: 'ValidatingAdmissionPolicy', metadata, spec },
    { apiVersion, kind: 'ValidatingAdmissionPolicyBinding', metadata, spec: binding },
  ];
}
