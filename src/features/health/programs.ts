import { loop, runTasks, type Task, Watched } from '../../base/tasks.ts';
import { HOUR } from '../../base/time.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { allPrograms } from '../../runtime/features.ts';
import { type HostFacts, readHostFacts } from '../../runtime/programs/host-facts.ts';

/** Says which programs should run: those that the features supply, as their gates let them through. */
export function describingPrograms(context: NodeContext): Task {
  const { node, cluster, config, installed, serials } = context;
  const host = new Watched<HostFacts | undefined>(undefined);
  const look = loop({ name: "programs' inputs", interval: HOUR, on: [cluster, config, installed] }, async () => {
    const facts = await readHostFacts();
    // A running containerd has loaded its profile, and goes on confining pods. A new config would restart it without.
    host.set({ ...facts, hasAppArmorParser: facts.hasAppArmorParser || host.value?.hasAppArmorParser === true });
  });
  return (signal) => {
    const gates = context.parts.flatMap((part) => part.gates ?? []);
    const on = [node, cluster, config, installed, host, serials, ...gates.flatMap((gate) => gate.on)];
    const describe = loop({ name: 'programs', interval: HOUR, on }, async () => {
      if (!serials.value || !host.value) {
        return;
      }
      const inputs = { node: node.value, cluster: cluster.value, config: config.value, installed: installed.value };
      const plain = await allPrograms({ ...inputs, host: host.value, kubeletSerial: serials.value['kubelet-server'] });
      if (inputs.node !== node.value || inputs.cluster !== cluster.value || inputs.config !== config.value) {
        // The gates would judge by newer inputs than these programs were made from. Another pass follows at once.
        return;
      }
      const gated = plain.map((program) => gates.reduce((passed, gate) => gate.pass(passed), program));
      const retired = node.value.retired && `the operator, since ${node.value.retired}`;
      context.programs.set(gated.map((program) => ({ ...program, waitingFor: retired ?? program.waitingFor })));
    });
    return runTasks(signal, [look, describe]);
  };
}
