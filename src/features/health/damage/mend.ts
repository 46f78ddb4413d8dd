import { rename } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { lastJournalLines } from '../../../base/clients/systemd.ts';
import { exists, listFolder, makeFolder, syncFolder } from '../../../base/files.ts';
import { loop, runTasks, type Task, type Watched } from '../../../base/tasks.ts';
import { HOUR, monotonic, SECOND } from '../../../base/time.ts';
import type { Config } from '../../../model/config/schema.ts';
import { dataPlacesOf } from '../../../model/places.ts';
import type { Problems } from '../../../model/problems.ts';
import { unitOf } from '../../../model/program.ts';
import type { ProgramState } from '../../../model/program-state.ts';
import type { Maintenance } from '../maintenance.ts';
import { note } from '../notes.ts';
import { restartOnPurpose } from '../restart.ts';
import { listShims } from '../runtime/processes.ts';
import {
  type Damage,
  findDamagedCheckpoint,
  findDamagedMetadata,
  METADATA_FOLDER,
  mayPinResources,
} from './evidence.ts';

export interface DamageInputs {
  readonly states: Watched<readonly ProgramState[]>;
  readonly config: Watched<Config>;
  readonly maintenance: Watched<Maintenance | undefined>;
  readonly problems: Problems;
}

/** A kind of file that its program makes anew when it is not there. */
interface Mendable {
  readonly program: 'containerd' | 'kubelet';
  readonly id: string;
  find(state: ProgramState, config: Config, signal: AbortSignal): Promise<Damage | undefined>;
  /** Whether containers that are running depend on what the file held. */
  bindsContainers(path: string, config: Config): boolean;
  /** Returns a sentence on where it went. */
  setAside(path: string, stamp: string): Promise<string>;
}

const METADATA: Mendable = {
  program: 'containerd',
  id: 'runtime-metadata-damaged',
  async find({ pid }, config, signal) {
    const log = await lastJournalLines({ unit: unitOf('containerd'), pid, lines: 600, signal });
    return findDamagedMetadata(log, dataPlacesOf(config).containerd, pid !== undefined);
  },
  bindsContainers: () => true,
  // The layers and snapshots go with their index: a new one would collide with their names, and collect them as garbage.
  async setAside(path, stamp) {
    const root = dirname(dirname(path));
    const aside = join(root, `damaged-${stamp}`);
    const others = (await listFolder(root)).filter(
      (name) => /^io\.containerd\./.test(name) && name !== METADATA_FOLDER,
    );
    await makeFolder(aside, 0o700);
    // The damaged file goes last, so that after a power cut the evidence is there to finish the job.
    for (const name of [...others, METADATA_FOLDER]) {
      await rename(join(root, name), join(aside, name));
      await syncFolder(root);
    }
    return `It is now in ${aside}, with the images and containers that it listed, and takes up room until you remove it. Images are imported or pulled again.`;
  },
};

const CHECKPOINT: Mendable = {
  program: 'kubelet',
  id: 'kubelet-checkpoint-stale',
  find: async ({ log }, config) => findDamagedCheckpoint(log, dataPlacesOf(config).kubelet),
  bindsContainers: (path, config) => mayPinResources(path, config.programs.kubelet),
  async setAside(path, stamp) {
    const aside = `${path}.damaged-${stamp}`;
    await rename(path, aside);
    return `It is now ${aside}.`;
  },
};

/** Sets aside a file that keeps containerd or the kubelet from starting, where that is safe, and else names it. */
export function mendDamage(inputs: DamageInputs): Task {
  return (signal) => runTasks(signal, [mending(METADATA, inputs), mending(CHECKPOINT, inputs)]);
}

/** No ordinary start takes this long, so none pays for a look at the journal. */
const FIRST_LOOK = 5 * SECOND;

function mending(kind: Mendable, { states, config, maintenance, problems }: DamageInputs): Task {
  const { program, id } = kind;
  /** Since the program was last ready. A file that is damaged again at once points to the disk. */
  const mended = new Set<string>();
  let troubledSince: number | undefined;
  let dueAt = 0;
  const obstacleTo = async (path: string): Promise<string | undefined> => {
    if (maintenance.value) {
      return 'Run "holdfast maintenance off", and the daemon sets it aside.';
    }
    if (mended.has(path)) {
      return 'It was made anew once already. Check the disk with "dmesg", then run "systemctl restart holdfast".';
    }
    return kind.bindsContainers(path, config.value) && (await listShims()).length > 0
      ? 'Containers that it described still run, and are left alone. Reboot this host, and the daemon sets it aside.'
      : undefined;
  };
  return loop({ name: `${program}'s files`, interval: HOUR, on: [states, maintenance] }, async (signal) => {
    const state = states.value.find(({ name }) => name === program);
    if (!state || state.phase === 'ready' || state.phase === 'waiting') {
      troubledSince = undefined;
      mended.clear();
      problems.set(id, undefined);
      return undefined;
    }
    const now = monotonic();
    if (troubledSince === undefined) {
      troubledSince = now;
      dueAt = now + FIRST_LOOK;
    }
    if (now < dueAt) {
      return dueAt - now;
    }
    const pause = Math.min(Math.max(FIRST_LOOK, (now - troubledSince) / 2), 30 * SECOND);
    dueAt = now + pause;
    const damage = await kind.find(state, config.value, signal);
    if (!damage || !(await exists(damage.path))) {
      problems.set(id, undefined);
      return pause;
    }
    const { path, line } = damage;
    const fix = await obstacleTo(path);
    const message = `${program} cannot start, since ${path} is damaged: ${line.slice(0, 400)}`;
    problems.set(id, fix === undefined ? undefined : { severity: 'fault', message, fix });
    if (fix === undefined) {
      const whereTo = await kind.setAside(path, new Date().toISOString().replace(/[-:]|\.\d+/g, ''));
      mended.add(path);
      const told = `set aside ${path}, which ${program} found damaged. ${whereTo}`;
      await note({ component: program, action: 'set-aside', message: told, evidence: [line], requestedBy: 'holdfast' });
      const because = 'its damaged file was set aside';
      await restartOnPurpose([unitOf(program)], { because, requestedBy: 'holdfast', signal });
    }
    return pause;
  });
}
