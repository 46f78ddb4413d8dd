import { someOf } from '../../../base/text.ts';
import { type JsonOption, print, report } from '../../../runtime/cli/output.ts';
import type { Rebuilt } from '../rebuild.ts';

/** What a restore or recovery did, and what is left for the operator. */
export function reportRebuilt(options: JsonOption, result: Rebuilt): void {
  report(options, result, ({ epoch, setAside, revisionBumped, formerServers, workers, isolated }) => {
    if (isolated) {
      print('The backup is running here as an isolated drill, with its own keys and no other node.');
      print('Its node is tainted holdfast.dev/drill, so that no workload starts. End it with "holdfast reset".');
    } else {
      print(`The cluster is running again, as epoch ${epoch}.`);
    }
    if (setAside !== undefined) {
      print(`What was set aside is in ${setAside}.`);
    }
    if (formerServers.length > 0) {
      print(`Former servers (${formerServers.join(', ')}) stop when they hear of this, and keep their data.`);
      print('On each, "holdfast backup --output FILE" saves that. Then reset it, and join it again.');
    }
    if (workers.length > 0) {
      print(`Workers (${someOf(workers, 20)}) come back by themselves.`);
      print('If one of them had been removed, repeat "holdfast node remove NAME".');
    }
    if (!revisionBumped) {
      print('This etcd cannot raise its revision, so a watcher may see it go backwards. Holdfast restarts its own');
      print('programs and CoreDNS. Restart every other controller that watches the API.');
    }
  });
}
