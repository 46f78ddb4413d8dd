import { runTasks, type Source, type Task } from '../base/tasks.ts';
import type { NodeContext } from './context.ts';

/** Resolves once the condition holds, looking again whenever a source changes. Rejects when the signal aborts. */
export function until(sources: readonly Source[], condition: () => boolean, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    const look = (): void => {
      if (signal.aborted || condition()) {
        for (const unsubscribe of subscriptions) {
          unsubscribe();
        }
        signal.removeEventListener('abort', look);
        signal.aborted ? reject(signal.reason) : resolve();
      }
    };
    const subscriptions = sources.map((source) => source.subscribe(look));
    signal.addEventListener('abort', look);
    look();
  });
}

/** Holds back tasks that use the API until it may exist, which spares a first boot their errors and back-off. */
export function onceApiAnswers({ ready, node }: NodeContext, ...tasks: readonly Task[]): Task {
  return async (signal) => {
    await until([ready, node], () => ready.value.has('balancer') && node.value.registered, signal);
    await runTasks(signal, tasks);
  };
}

/** Runs tasks whenever the condition holds, and stops them whenever it does not. */
export function whileTrue(sources: readonly Source[], condition: () => boolean, ...tasks: readonly Task[]): Task {
  return async (signal) => {
    while (!signal.aborted) {
      await until(sources, condition, signal);
      const spell = new AbortController();
      const end = (): void => spell.abort();
      const running = runTasks(spell.signal, tasks);
      until(sources, () => !condition(), signal).then(end, end);
      await running;
    }
  };
}
