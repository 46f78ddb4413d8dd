import { Failure, messageOf } from '../base/errors.ts';
import { log } from '../base/log.ts';
import { runDaemon } from './run-daemon.ts';

runDaemon().then(
  () => process.exit(0),
  (error: unknown) => {
    const cause = error instanceof TypeError ? error.stack : messageOf(error);
    const fix = error instanceof Failure && error.fix ? `. ${error.fix}` : '';
    log.error(`the daemon cannot go on: ${cause}${fix}`);
    process.exit(1);
  },
);
