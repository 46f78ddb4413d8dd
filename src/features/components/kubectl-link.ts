import { linkDurably } from '../../base/files.ts';
import { paths } from '../../model/paths.ts';
import type { NodeRecord } from '../../runtime/state.ts';
import { locate } from '../../runtime/store/installed.ts';

export const KUBECTL_LINK: string = `${paths.state}/bin/kubectl`;

/** Points the host's kubectl at the version that the node runs. */
export async function linkKubectl(node: NodeRecord): Promise<void> {
  await linkDurably(KUBECTL_LINK, (await locate(node.versions)).binary('kubectl'));
}
