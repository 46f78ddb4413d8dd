import type { Command } from 'commander';
import { define as defineMeet } from './meet.ts';
import { define as defineRotateKey } from './rotate-key.ts';
import { define as defineRun } from './run.ts';

export function define(command: Command): void {
  defineRotateKey(command.command('rotate-key'));
  defineMeet(command.command('meet'));
  defineRun(command.command('run'));
}
