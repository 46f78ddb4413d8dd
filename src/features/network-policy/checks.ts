import { findProgram } from '../../base/command.ts';
import { defineCheck, type PreflightCheck, warning } from '../../runtime/checks/preflight.ts';
import { NFT_FIX } from './tables.ts';

const nftCheck = defineCheck(
  'commands',
  async ({ cluster, config }) =>
    cluster.network === 'builtin' && config.networkPolicy.enabled ? Boolean(await findProgram('nft')) : undefined,
  (hasNft) => (hasNft ? [] : [warning('nft is not installed, so this host cannot enforce a NetworkPolicy', NFT_FIX)]),
);

export const preflight: readonly PreflightCheck[] = [nftCheck];
