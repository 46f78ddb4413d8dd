export const GROUP = 'holdfast.dev';
export const API_VERSION = `${GROUP}/v1`;

export const collections = {
  configs: `/apis/${API_VERSION}/machineconfigs`,
  clusterConfigs: `/apis/${API_VERSION}/clusterconfigs`,
  pools: `/apis/${API_VERSION}/machineconfigpools`,
  rendered: `/apis/${API_VERSION}/renderedmachineconfigs`,
  records: `/apis/${API_VERSION}/machineconfignodes`,
  nodes: '/api/v1/nodes',
} as const;

/** On a MachineConfig: the pool that it is for. */
export const ROLE_LABEL = `${GROUP}/role`;
/** The value of the role label that puts a config in every pool. */
export const EVERY_POOL = 'all';
export const SERVER_POOL = 'master';
export const WORKER_POOL = 'worker';

/** On a Node that a roll-out cordoned. Without it the cordon is an operator's, and stays. */
export const CORDON_ANNOTATION = `${GROUP}/cordoned-for-update`;
/** On a pool: "SUBJECT WHO", where the subject is the rendered config or the restart that WHO asked for. */
export const REQUESTER_ANNOTATION = `${GROUP}/requested-by`;
/** On a pool: the one target for which the operator has agreed to something. The leader takes it off afterwards. */
export const CONSENTS = {
  /** The API may go away while one or two servers roll. */
  downtime: `${GROUP}/downtime-accepted-for`,
  /** Nodes that are held may lose the files that they keep. */
  discard: `${GROUP}/discard-accepted-for`,
} as const;

/** Rolls back an update that keeps the daemon from running. */
export const GUARD_UNIT = 'holdfast-update-guard.service';
