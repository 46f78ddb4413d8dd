// False deaths on a lossy network, over more hours than real processes could be watched for.

import { HOUR } from '../src/base/time.ts';
import { Simulation } from '../test/support/gossip-simulator/simulation.ts';
import { printMarkdown } from './support/measure.ts';

const HOURS = 6;
const seed = Number(process.env.SEED ?? 1);

function falseDeaths(members: number, loss: number): string {
  const simulation = new Simulation(seed);
  simulation.network.conditions.loss = loss;
  simulation.startFormed(members);
  simulation.run(HOURS * HOUR);
  return String(simulation.mistakes.falseDeaths);
}

const rows = [10, 50].map((members) => [String(members), falseDeaths(members, 0.05), falseDeaths(members, 0.2)]);
printMarkdown(['Members', `False deaths in ${HOURS} h at 5% loss`, 'At 20% loss'], rows);
