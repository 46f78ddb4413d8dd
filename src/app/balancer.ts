import { Failure, messageOf } from '../base/errors.ts';
import { log } from '../base/log.ts';
import { runBalancer } from '../features/balancer/serve.ts';

// Without a listener, SIGUSR1 opens the inspector, which would hand this process to any local user.
process.on('SIGUSR1', () => {});
const stop = new AbortController();
process.once('SIGTERM', () => stop.abort());
process.once('SIGINT', () => stop.abort());

const [path, ...rest] = process.argv.slice(2);
if (path === undefined || rest.length > 0) {
  log.error('the balancer takes one argument: the path of its JSON file');
  process.exitCode = 2;
} else {
  runBalancer(path, stop.signal).catch((error: unknown) => {
    log.error(error instanceof Failure && error.fix ? `${error.message}. ${error.fix}` : messageOf(error));
    process.exitCode = 1;
  });
}
