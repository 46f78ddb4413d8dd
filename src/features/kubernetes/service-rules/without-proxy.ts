// What is left to do on a node whose kube-proxy is switched off.
import { rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { tryCommand } from '../../../base/command.ts';
import { Failure } from '../../../base/errors.ts';
import { exists } from '../../../base/files.ts';
import { addressIn } from '../../../base/ranges.ts';
import { knock } from '../../../base/sockets.ts';
import { SECOND } from '../../../base/time.ts';
import { paths } from '../../../model/paths.ts';
import type { Problem } from '../../../model/problems.ts';
import { unitOf } from '../../../model/program.ts';
import { recordEvent } from '../../../runtime/events.ts';
import { fileOf } from '../../../runtime/programs/settings.ts';
import type { ClusterRecord } from '../../../runtime/state.ts';
import { hasServiceRules } from './rules.ts';

const FILES = dirname(fileOf('kube-proxy', 'config.json'));

/**
 * A kube-proxy that has stopped leaves its rules, which would send Services to pods long gone. Its files go last, and
 * so say that this is still to do. Returns false while its unit is still there.
 */
export async function removeServiceRules(kubeProxy: string, signal: AbortSignal): Promise<boolean> {
  if (await exists(join(paths.units, unitOf('kube-proxy')))) {
    return false;
  }
  if (await exists(FILES)) {
    // It fails when it cannot look at a mode that was never in use, so the rules themselves are the judge.
    const { stderr } = await tryCommand([kubeProxy, '--cleanup'], { signal });
    if (await hasServiceRules()) {
      throw new Failure(`"kube-proxy --cleanup" has left rules: ${stderr.trim().split('\n').at(-1)}`);
    }
    await rm(FILES, { recursive: true });
    const message = "removed kube-proxy's packet rules, because kubeProxy.enabled is false";
    await recordEvent({ component: 'kube-proxy', action: 'removed', message, requestedBy: 'holdfast' });
  }
  return true;
}

/** No fault, since the replacement can only be installed once `init` has returned. */
export async function tryReplacement({ serviceRange }: ClusterRecord): Promise<Omit<Problem, 'id'> | undefined> {
  const api = addressIn(serviceRange, 1);
  if ((await knock(api, 443, 2 * SECOND)) === 'open') {
    return undefined;
  }
  return {
    severity: 'warning',
    message: `kube-proxy is off, and nothing else serves the API's Service at ${api} on this node`,
    fix: 'Install a replacement, such as Cilium with kubeProxyReplacement, or take kubeProxy.enabled out of the config.',
  };
}
