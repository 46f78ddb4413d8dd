import { Failure, messageOf } from '../../base/errors.ts';
import { failure } from '../../runtime/checks/preflight.ts';
import { sayHello } from '../certificates/hello.ts';
import { type CheckResult, type PreflightOptions, preflight } from '../preflight/preflight.ts';
import { discover } from './discovery.ts';
import { chooseName } from './setup.ts';
import type { Token } from './token.ts';

/** The checks of a join, with the cluster's answer to the token as one more. The token is not used up. */
export async function preflightJoin(token: Token, options: PreflightOptions): Promise<CheckResult[]> {
  const { id, secret, role, addresses } = token;
  const request = { token: { id, secret }, role, name: chooseName(options.config), labels: options.config.node.labels };
  const found = await discover(token, request, {}).catch((error: unknown) =>
    failure(messageOf(error), (error instanceof Failure && error.fix) || 'See "holdfast status" on a server.'),
  );
  if ('offer' in found) {
    const server = { address: found.address, time: Date.now() + found.ahead };
    const checks = await preflight({ ...options, server, cluster: found.offer.cluster });
    return [...checks, { name: 'token', status: 'passed', problems: [] }];
  }
  // The ports and the clock may be the very reason, so they are still looked at.
  const [address = ''] = addresses;
  const time = (await sayHello(address).catch(() => undefined))?.time;
  const checks = await preflight({ ...options, server: { address, time } });
  return [...checks, { name: 'token', status: 'failed', problems: [found] }];
}
