import { Option } from 'commander';
import { repeatable } from '../../runtime/cli/options.ts';

export function ignoreOption(): Option {
  const option = new Option('--ignore <checks>', 'preflight checks to waive, with commas between, or "all"');
  return option.argParser(repeatable);
}
