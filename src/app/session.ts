// The daemon starts this for each command that an admin sends from another machine.
import { runSession } from '../features/remote/session/runner.ts';

// Without a listener, SIGUSR1 opens Node's inspector, which would hand root to any local user.
process.on('SIGUSR1', () => {});

await runSession(process.argv[2] ?? '');
process.exit();
