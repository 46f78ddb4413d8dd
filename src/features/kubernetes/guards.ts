// Admission policies, which unlike RBAC also bind an administrator. Kubernetes lets no policy guard another, so these
// can be deleted, and are then made again.
import { basename } from 'node:path';
import { SYSTEM_NAMESPACE } from '../../model/names.ts';
import { collections, GROUP } from '../../model/resources.ts';
import type { Manifest } from '../../runtime/objects/objects.ts';
import { ROSTER_LABEL } from '../../runtime/roster.ts';

const apiVersion = 'admissionregistration.k8s.io/v1';

function guard(name: string, spec: object): Manifest[] {
  const metadata = { name };
  return [
    { apiVersion, kind: 'ValidatingAdmissionPolicy', metadata, spec: { failurePolicy: 'Fail', ...spec } },
    {
      apiVersion,
      kind: 'ValidatingAdmissionPolicyBinding',
      metadata,
      spec: { policyName: name, validationActions: ['Deny'] },
    },
  ];
}

/** By name as well as by label, since some readers go by the one and some by the other. */
function isRecord(object: 'object' | 'oldObject'): string {
  const named = `${object}.metadata.?name.orValue('').matches('^(node|revoked|removal|marks|token)[.]')`;
  const labelled = `'${ROSTER_LABEL}' in ${object}.metadata.?labels.orValue({})`;
  const typed = `dyn(${object}).?type.orValue('') == 'holdfast.dev/join-token'`;
  return `(${object} != null && (${named} || ${labelled} || ${typed}))`;
}

/** What others than the servers may do to a record. */
const CLEARING_UP = [
  // Or a namespace that was deleted while the other policy was away would never finish going, nor be made again.
  "(request.operation == 'DELETE' && namespaceObject.status.phase == 'Terminating')",
  // The garbage collector takes its finalizer off an object that is already deleted.
  "(request.operation == 'UPDATE' && has(oldObject.metadata.deletionTimestamp) && " +
    'object.?data.orValue({}) == oldObject.?data.orValue({}))',
];

const records = guard('holdfast-records', {
  matchConstraints: {
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': SYSTEM_NAMESPACE } },
    resourceRules: [
      {
        apiGroups: [''],
        apiVersions: ['v1'],
        resources: ['configmaps', 'secrets'],
        // The delete of a collection is admitted as a delete of each object in it.
        operations: ['CREATE', 'UPDATE', 'DELETE'],
      },
    ],
  },
  matchConditions: [
    { name: 'not-a-server', expression: "!('holdfast:servers' in request.userInfo.groups)" },
    { name: 'records', expression: `${isRecord('object')} || ${isRecord('oldObject')}` },
  ],
  validations: [
    {
      expression: CLEARING_UP.join(' || '),
      reason: 'Forbidden',
      message:
        "only holdfast's servers may change the roster, the revocations and the tokens; " +
        'use "holdfast node remove" or "holdfast token"',
    },
  ],
});

const definitions = Object.values(collections)
  .filter((path) => path.startsWith(`/apis/${GROUP}/`))
  .map((path) => `${basename(path)}.${GROUP}`);
const kept = [SYSTEM_NAMESPACE, ...definitions];
const deletes = { apiVersions: ['*'], operations: ['DELETE'] };

const foundations = guard('holdfast-foundations', {
  matchConstraints: {
    resourceRules: [
      { ...deletes, apiGroups: [''], resources: ['namespaces'] },
      { ...deletes, apiGroups: ['apiextensions.k8s.io'], resources: ['customresourcedefinitions'] },
    ],
  },
  validations: [
    {
      // One that is already going must be let go.
      expression: `!(oldObject.metadata.name in ${JSON.stringify(kept)}) || has(oldObject.metadata.deletionTimestamp)`,
      reason: 'Forbidden',
      message: "holdfast keeps the cluster's roster and its hosts' configuration in this, so it cannot be deleted",
    },
  ],
});

export const guards: readonly Manifest[] = [...records, ...foundations];
