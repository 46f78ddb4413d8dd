import { Election } from '../../base/clients/kubernetes-lease.ts';
import type { Task, Trigger } from '../../base/tasks.ts';
import { SYSTEM_NAMESPACE } from '../../model/names.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { recordRemade } from '../../runtime/objects/keeper.ts';
import { whileTrue } from '../../runtime/when.ts';

/** Stands for the Lease for cluster-wide acts, and keeps `context.leading`. */
export function standForElection({ api, node, leading }: NodeContext, leaseRemade: Trigger): Task {
  const election = new Election(api, {
    namespace: SYSTEM_NAMESPACE,
    name: 'holdfast',
    identity: node.value.name,
    onRemade() {
      void recordRemade([`Lease ${SYSTEM_NAMESPACE}/holdfast`]);
      leaseRemade.fire();
    },
  });
  election.leading.subscribe(() => leading.set(election.leading.value));
  // A server that cannot yet vote is no fit leader.
  const mayLead = (): boolean => !node.value.retired && node.value.etcd !== undefined && !node.value.etcd.learner;
  return whileTrue([node], mayLead, election.run);
}
