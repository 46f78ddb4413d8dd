import { BadField } from '../resources/fields.ts';
import type { ConfigSpec } from '../resources/machine-config.ts';
import type { HostFacts } from '../resources/node-record.ts';

/** Refuses a config that names a user or group which the node lacks, or asks for what its boot loader cannot do. */
export function checkAgainstHost(spec: ConfigSpec, node: string, facts: HostFacts): void {
  const check = (kind: 'user' | 'group', name: string | number | undefined, at: PropertyKey[]): void => {
    const known = kind === 'user' ? facts.users : facts.groups;
    // Any number can own a file, but keys need a home.
    const numeric = at[0] !== 'sshKeys' && /^\d+$/.test(String(name));
    if (name !== undefined && !numeric && !known.includes(String(name))) {
      throw new BadField(['spec', ...at, kind], `there is no ${kind} "${name}" on ${node}`);
    }
  };
  for (const list of ['files', 'directories'] as const) {
    for (const [index, { user, group }] of (spec[list] ?? []).entries()) {
      check('user', user, [list, index]);
      check('group', group, [list, index]);
    }
  }
  for (const [index, { user }] of (spec.sshKeys ?? []).entries()) {
    check('user', user, ['sshKeys', index]);
  }
  if (spec.kernelArguments?.length && facts.noKernelArguments) {
    throw new BadField(['spec', 'kernelArguments'], `cannot be set safely on ${node}: ${facts.noKernelArguments}`);
  }
}
