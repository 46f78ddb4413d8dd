import type { Problem } from '../../model/problems.ts';
import { callDaemon } from '../../runtime/routes/call-daemon.ts';
import { status } from '../../runtime/routes/common.ts';

/** For a command that takes a backup. A daemon that is down has no news, and must not stop it. */
export async function daemonProblems(): Promise<readonly Problem[]> {
  return (await callDaemon(status, {}).catch(() => undefined))?.problems ?? [];
}
