import { findProgram } from '../../base/command.ts';
import { defineCheck, failure, type PreflightCheck } from '../../runtime/checks/preflight.ts';

const FIX =
  'Install the package nftables. In a cluster that has networkPolicy.enabled false, give this host that key too.';

const nftCheck = defineCheck(
  'commands',
  async ({ cluster, config }) =>
    cluster.network === 'builtin' && config.networkPolicy.enabled ? Boolean(await findProgram('nft')) : undefined,
  (hasNft) => (hasNft ? [] : [failure('nft is not installed, so this host would enforce no NetworkPolicy', FIX)]),
);

export const preflight: readonly PreflightCheck[] = [nftCheck];
