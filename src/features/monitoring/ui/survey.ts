import { createHash } from 'node:crypto';
import { remembering } from '../../../base/remember.ts';
import { SECOND } from '../../../base/time.ts';
import type { NodeState } from '../../../runtime/state.ts';
import type { Picture } from './assess.ts';
import { renderSections } from './page.ts';
import type { Section, Survey } from './server.ts';
import { localSource, type PageSource } from './source.ts';
import { ClusterWatch } from './watch.ts';

/** The nodes are left in peace once no page has asked for this long. */
const UNWATCHED = 15 * SECOND;

/** By filter. All the pages that have the same one share a rendering. */
function sectionsOf(picture: Picture): (filter: string) => Section[] {
  const digestOf = (text: string): string => createHash('sha256').update(text).digest('hex').slice(0, 16);
  return remembering(16, (filter) =>
    Object.entries(renderSections(picture, filter)).map(([id, html]) => ({ id, html, digest: digestOf(id + html) })),
  );
}

/** Answers pages from memory, and watches the cluster for as long as any of them asks. */
export function surveyorOf(source: PageSource, signal: AbortSignal): Survey {
  let running: { readonly watch: ClusterWatch; readonly stop: AbortController } | undefined;
  let rendered: { readonly picture: Picture; readonly sections: ReturnType<typeof sectionsOf> } | undefined;
  const rest = (): void => {
    running?.stop.abort();
    running = undefined;
    rendered = undefined;
  };
  const unwatched = setTimeout(rest, UNWATCHED).unref();
  signal.addEventListener('abort', rest, { once: true });
  return async ({ filter, has }) => {
    signal.throwIfAborted();
    unwatched.refresh();
    if (!running) {
      running = { watch: new ClusterWatch(source), stop: new AbortController() };
      // Its tasks are loops, which outlast any failure.
      void running.watch.run(running.stop.signal);
    }
    const { value: picture, error } = running.watch.latest ?? {};
    if (!picture) {
      return { error };
    }
    rendered = rendered?.picture === picture ? rendered : { picture, sections: sectionsOf(picture) };
    return { sections: rendered.sections(filter.slice(0, 200)).filter(({ digest }) => !has.includes(digest)) };
  };
}

/** For the cluster that this host is a server of. */
export function surveyor(state: NodeState, signal: AbortSignal): Survey {
  return surveyorOf(localSource(state), signal);
}
