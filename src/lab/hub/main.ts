// The hub: one process for each lab, in a network namespace of its own. It holds the bridges and is the nodes' parent.
import { once } from 'node:events';
import { chmod, writeFile } from 'node:fs/promises';
import { type AddressInfo, createServer, type Server, type Socket } from 'node:net';
import { join } from 'node:path';
import { BadInput, Failure, messageOf } from '../../base/errors.ts';
import { MiB, readLimited } from '../../base/input.ts';
import { FIRST_NODE_HOST, nextSpareHost } from '../addresses.ts';
import {
  cgroupsFile,
  delegateControllers,
  isLabCgroup,
  makeCgroup,
  newCgroupName,
  type Placement,
  placementsOf,
} from '../cgroups.ts';
import { type Lab, labNamed } from '../layout.ts';
import { planFile } from '../plan.ts';
import { type Action, findNode, type HubReply, type HubRequest } from '../protocol.ts';
import { forwardToApi } from './gateway.ts';
import { Machine } from './machine.ts';
import { applyLoss, createNetworks } from './network.ts';

/** Makes the lab's cgroups below this process's own, so that the caller's limits hold, and moves in. */
async function claimCgroups(lab: Lab): Promise<Placement[]> {
  const name = newCgroupName(lab);
  const cgroups = (await placementsOf(process.pid)).map((own) => ({ ...own, folder: join(own.folder, name) }));
  await cgroupsFile(lab).write({ folders: cgroups.map(({ folder }) => folder) });
  for (const { folder } of cgroups) {
    await makeCgroup(folder);
    await makeCgroup(join(folder, 'hub'));
    await writeFile(join(folder, 'hub', 'cgroup.procs'), String(process.pid));
    // The parent is the lab's to change only when it is the scope that systemd made for it.
    if (isLabCgroup(join(folder, '..'))) {
      await delegateControllers(join(folder, '..'));
    }
    await delegateControllers(folder);
  }
  return cgroups;
}

function actor(machines: readonly Machine[]): (machine: Machine, action: Action) => Promise<void> {
  const wirings = machines.map((machine) => machine.wiring);
  let lastHost = 0;
  const setLoss = async (machine: Machine, percent: number): Promise<void> => {
    if (machine.wiring.loss !== percent) {
      machine.wiring.loss = percent;
      await applyLoss(wirings);
    }
  };
  return async (machine, action) => {
    switch (action.verb) {
      case 'describe':
        return;
      case 'poweron':
        return machine.powerOn();
      case 'poweroff':
        return machine.powerOff();
      case 'cut':
        return machine.setLink(action.together ? 'apart' : 'cut');
      case 'lose':
        return setLoss(machine, action.percent);
      case 'unaddress':
        return machine.setUnaddressed(true);
      case 'mend':
        await machine.setUnaddressed(false);
        await setLoss(machine, 0);
        return machine.setLink('connected');
      case 'readdress':
        lastHost = nextSpareHost(
          lastHost,
          wirings.map(({ host }) => host),
        );
        return machine.setHost(lastHost);
    }
  };
}

async function serve(lab: Lab, gateway: Server): Promise<void> {
  const plan = await planFile(lab).read();
  if (!plan) {
    throw new Failure(`${lab.plan} is missing`);
  }
  const cgroups = await claimCgroups(lab);
  await createNetworks(plan);
  const machines = plan.nodes.map((node, index) => new Machine(node, FIRST_NODE_HOST + index, { lab, plan, cgroups }));
  const act = actor(machines);
  const states = () => machines.map((machine) => machine.state);

  const answer = async (socket: Socket): Promise<HubReply> => {
    const bytes = await readLimited(socket.iterator({ destroyOnReturn: false }), MiB, 'the request');
    const { action, nodes } = JSON.parse(bytes.toString()) as HubRequest;
    const chosen = [...new Set(nodes)].map((name) => findNode(machines, name));
    await Promise.all(chosen.map((machine) => act(machine, action)));
    const { port } = gateway.address() as AddressInfo;
    return { state: { hubPid: process.pid, apiPort: port, vm: plan.vm, nodes: states() } };
  };
  const control = createServer({ allowHalfOpen: true }, async (socket) => {
    socket.on('error', () => socket.destroy());
    const reply = await answer(socket).catch((error: unknown) => ({
      error: messageOf(error),
      fix: error instanceof Failure ? error.fix : undefined,
      badInput: error instanceof BadInput,
    }));
    socket.end(JSON.stringify(reply));
  });
  gateway.on('connection', (client) => forwardToApi(client, states()));
  await once(control.listen(lab.socket), 'listening');
  await chmod(lab.socket, 0o600);
}

// Without a listener, SIGUSR1 opens Node's inspector.
process.on('SIGUSR1', () => {});
process.umask(0o022);

// The listener was opened in the host's network namespace, and stays there.
process.once('message', (_, gateway) => {
  serve(labNamed(process.argv[2]), gateway as Server).then(
    () => process.send?.('ready', () => {}),
    (error: unknown) => {
      console.error(messageOf(error));
      process.exit(1);
    },
  );
});
