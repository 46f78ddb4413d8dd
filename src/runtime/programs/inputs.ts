import type { Config } from '../../model/config/schema.ts';
import type { NodeState } from '../state.ts';
import type { Installed } from '../store/installed.ts';
import type { HostFacts } from './host-facts.ts';

/** Everything that a program's flags and config are made from. */
export interface Inputs extends NodeState {
  readonly config: Config;
  readonly installed: Installed;
  readonly host: HostFacts;
  /** The serial number of the kubelet's serving certificate. */
  readonly kubeletSerial: string | undefined;
}
