import { cp, mkdir, rm, rmdir } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf, Failure, tolerate } from '../base/errors.ts';
import { exists, listFolder, TEMPORARY_SUFFIX } from '../base/files.ts';
import { cgroupsFile, destroyCgroups } from './cgroups.ts';
import { connectToOutside, startHub } from './launch.ts';
import { isLabName, type Lab, labNamed, labsHome, packageRoot, sharedStore } from './layout.ts';
import { type Plan, planFile } from './plan.ts';
import { askHub, type LabState } from './protocol.ts';

/** Takes the lab's name. Of two that try at once, one is refused. */
export async function claimLab(lab: Lab, plan: Plan): Promise<void> {
  await mkdir(sharedStore(), { recursive: true });
  await mkdir(lab.folder, { mode: 0o755 }).catch((error: unknown) => {
    throw codeOf(error) === 'EEXIST'
      ? new Failure(`there is already a lab named "${lab.name}"`, {
          fix: `Remove it with "holdfast lab down --name ${lab.name}", or pick another name with --name.`,
        })
      : error;
  });
  await planFile(lab).write(plan);
}

/** Boots every node of a claimed lab, with nothing of holdfast's running on it. */
export async function bootLab(lab: Lab, plan: Plan): Promise<LabState> {
  await mkdir(lab.nodes, { mode: 0o700 });
  // A copy, so that a rebuild or an upgrade of the package does not pull files from under a running lab.
  for (const part of ['bin/holdfast', 'dist']) {
    await cp(join(packageRoot(), part), join(lab.shared, part), { recursive: true });
  }
  await startHub(lab);
  if (plan.internet) {
    await connectToOutside(lab);
  }
  const names = plan.nodes.map((node) => node.name);
  return askHub(lab, { verb: 'poweron' }, names);
}

/** Whether the folder is a lab's, however early its making was cut short. */
export async function labExists(lab: Lab): Promise<boolean> {
  if (await exists(lab.plan)) {
    return true;
  }
  return (await exists(lab.folder)) && (await listFolder(lab.folder)).every((name) => name.endsWith(TEMPORARY_SUFFIX));
}

export async function listLabs(): Promise<Lab[]> {
  const candidates = (await listFolder(labsHome())).filter(isLabName).map((name) => labNamed(name));
  const found = await Promise.all(candidates.map((lab) => exists(lab.plan)));
  return candidates.filter((_, index) => found[index]);
}

/**
 * Needs no help from the hub, so it works after a crash too. Links and mounts live in the lab's own namespaces,
 * and go with its last process.
 */
export async function removeLab(lab: Lab): Promise<void> {
  await destroyCgroups((await cgroupsFile(lab).read())?.folders ?? []);
  // The plan marks the folder as a lab's, so it goes last.
  for (const name of await listFolder(lab.folder)) {
    if (join(lab.folder, name) !== lab.plan) {
      await rm(join(lab.folder, name), { recursive: true, force: true, maxRetries: 3 });
    }
  }
  await rm(lab.plan, { force: true });
  await tolerate(rmdir(lab.folder), 'ENOENT');
}
