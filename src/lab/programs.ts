import { mkdir, rm, symlink } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { findProgram, searchPath, tryCommand } from '../base/command.ts';
import { Failure } from '../base/errors.ts';
import type { Progress } from '../base/progress.ts';
import { buildImage } from '../features/components/image-archive.ts';
import { offerNode } from '../features/components/node.ts';
import { BUSYBOX_IMAGE, layOutBusybox } from '../features/components/sources/conda.ts';
import { ensureComponents, offerExtras } from '../features/components/store.ts';
import type { ComponentSettings } from '../model/config/components.ts';
import { paths } from '../model/paths.ts';
import { hostArchitecture } from '../runtime/store/catalogue.ts';
import { findExtra, type Installed, locate } from '../runtime/store/installed.ts';
import { runInNode } from './enter.ts';
import { type Lab, SHARED_IN_NODE, sharedStore } from './layout.ts';
import type { Plan } from './plan.ts';

const TOOLS = ['kubectl', 'kubeadm', 'ctr', 'etcdctl'];

/** Fills the store that all labs share: from conda-forge where micromamba is present, unless the settings say otherwise. */
export async function fetchPrograms(settings: ComponentSettings, progress: Progress): Promise<Installed> {
  const chosen = settings.source ?? settings.path ?? settings.mirror;
  const conda = !chosen && (await findProgram('micromamba', searchPath()));
  const store = sharedStore();
  const from: ComponentSettings = conda ? { ...settings, source: 'conda' } : settings;
  const versions = await ensureComponents(from, { progress, store });
  await offerNode(from, { progress, store });
  // Nodes have no internet, so they could not fetch these at first use.
  await offerExtras(from, { progress, store });
  return locate(versions, [store]);
}

/** Where a node sees a file of the shared store. */
export function inNodeStore(path: string): string {
  return join(paths.sharedStore, relative(sharedStore(), path));
}

/** Puts the clients on every node's PATH, and sees that every node gets the busybox image. */
export async function providePrograms(lab: Lab, plan: Plan, installed: Installed): Promise<void> {
  for (const tool of TOOLS.filter((name) => installed.has(name))) {
    await symlink(inNodeStore(installed.binary(tool)), join(lab.shared, 'bin', tool));
  }
  const helm = await findExtra('helm', undefined, [sharedStore()]);
  if (helm) {
    await symlink(inNodeStore(join(helm.folder, 'bin/helm')), join(lab.shared, 'bin/helm'));
  }
  if (!installed.imageFiles.some((path) => path.endsWith('/busybox.tar'))) {
    await buildBusyboxImage(lab);
    const link = ['sh', '-ec', `mkdir -p ${paths.images}; ln -s ${SHARED_IN_NODE}/busybox.tar ${paths.images}`];
    await Promise.all(plan.nodes.map((node) => runInNode(lab, node.name, link)));
  }
}

async function buildBusyboxImage(lab: Lab): Promise<void> {
  const busybox = await findProgram('busybox');
  // ldd fails on a static program, and only a static one runs in an empty image.
  if (!busybox || (await tryCommand(['ldd', busybox])).code === 0) {
    throw new Failure('the lab needs a static busybox to build its image from', {
      fix: 'On Debian or Ubuntu: sudo apt-get install busybox-static',
    });
  }
  const root = join(lab.folder, 'busybox');
  await mkdir(root);
  await layOutBusybox(busybox, root);
  const recipe = { name: BUSYBOX_IMAGE, architecture: hostArchitecture(), root, run: { Cmd: ['sh'] } };
  await buildImage(recipe, join(lab.shared, 'busybox.tar'));
  await rm(root, { recursive: true });
}
