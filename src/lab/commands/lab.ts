import type { Command } from 'commander';
import { examples } from '../../runtime/cli/output.ts';
import { requireRoot } from '../requirements.ts';
import { defineDown } from './down.ts';
import { defineExec, defineKubectl } from './exec.ts';
import { defineFaults } from './faults.ts';
import { defineList } from './list.ts';
import { defineUp } from './up.ts';

export function define(command: Command): void {
  command
    .enablePositionalOptions()
    .option('--name <name>', 'which lab (default: $HOLDFAST_LAB, or "default")')
    .hook('preAction', requireRoot)
    .addHelpText(
      'after',
      examples(
        'holdfast lab up',
        'holdfast lab kubectl get nodes',
        'holdfast lab exec worker1 -- holdfast status',
        'holdfast lab poweroff worker1',
        'holdfast lab down',
      ),
    );
  for (const defineVerbs of [defineUp, defineExec, defineKubectl, defineFaults, defineList, defineDown]) {
    defineVerbs(command);
  }
}
