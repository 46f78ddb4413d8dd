// The four things that go wrong slowly, or that no node shows.

import type { VNode } from 'preact';
import { MiB } from '../../../base/input.ts';
import { compareText, counted, someOf } from '../../../base/text.ts';
import { DAY, HOUR, MINUTE } from '../../../base/time.ts';
import type { NodeOverview } from '../routes.ts';
import type { Picture, Tone } from './assess.ts';
import { element } from './html.ts';

interface Card {
  readonly tone: Tone;
  readonly figure: string;
  readonly note: string;
}

const UNKNOWN: Card = { tone: 'quiet', figure: 'Unknown', note: 'No node has said.' };

function roughly(span: number): string {
  if (span < 2 * HOUR) {
    return span < MINUTE ? 'under a minute' : counted(Math.floor(span / MINUTE), 'minute');
  }
  return span < 2 * DAY ? counted(Math.floor(span / HOUR), 'hour') : counted(Math.floor(span / DAY), 'day');
}

function sizeOf(bytes: number): string {
  return bytes >= 1024 * MiB ? `${(bytes / 1024 / MiB).toFixed(1)} GiB` : `${(bytes / MiB).toFixed(1)} MiB`;
}

/** What each node last said of one thing, with the node's name. */
function gather<T>({ nodes }: Picture, pick: (overview: NodeOverview) => T | undefined): (T & { node: string })[] {
  return nodes.flatMap(({ name, lastHeard }) => {
    const found = lastHeard && pick(lastHeard);
    return found ? [{ ...found, node: name }] : [];
  });
}

function podCard({ facts: { api }, nodes }: Picture): Card {
  if (api.problem !== undefined) {
    return { ...UNKNOWN, note: 'The API does not answer.' };
  }
  const cordoned = nodes.filter(({ cordon }) => cordon).map(({ name }) => name);
  const note = cordoned.length > 0 ? `Cordoned: ${someOf(cordoned)}.` : 'No node is cordoned.';
  const { length } = api.unplaced;
  return { tone: length > 0 ? 'warn' : 'quiet', figure: length > 0 ? counted(length, 'pod') : 'None', note };
}

function backupCard(picture: Picture): Card {
  const all = gather(picture, ({ backup }) => backup);
  const ago = (time: string): string => `${roughly(picture.facts.time - Date.parse(time))} ago`;
  const [last] = all.sort((one, other) => compareText(other.takenAt ?? '', one.takenAt ?? ''));
  if (!last?.takenAt) {
    return last ? { tone: 'warn', figure: 'None yet', note: 'Run "holdfast backup".' } : UNKNOWN;
  }
  const leftAt = all
    .flatMap((backup) => backup.leftAt ?? [])
    .sort()
    .at(-1);
  if (last.leftAt === last.takenAt) {
    return { tone: 'quiet', figure: ago(last.takenAt), note: `Taken on ${last.node}, and it has left that host.` };
  }
  const earlier = leftAt ? `The last to leave a host is from ${ago(leftAt)}.` : 'None has left its host.';
  return { tone: 'warn', figure: ago(last.takenAt), note: `Only on ${last.node}. ${earlier}` };
}

function certificateCard(picture: Picture): Card {
  const all = gather(picture, ({ certificate }) => certificate);
  const [next] = all.sort((one, other) => compareText(one.expires, other.expires));
  if (!next) {
    return UNKNOWN;
  }
  const left = Date.parse(next.expires) - picture.facts.time;
  const renewal = next.renews ? `it renews itself on ${next.renews.slice(0, 10)}` : 'it does not renew itself';
  return {
    tone: next.state === 'ok' ? 'quiet' : next.state === 'warning' ? 'warn' : 'bad',
    figure: left > 0 ? `In ${roughly(left)}` : 'Expired',
    note: `${next.name} on ${next.node}: ${next.state === 'ok' ? renewal : next.note}.`,
  };
}

function etcdCard(picture: Picture): Card {
  const all = gather(picture, ({ etcd, etcdQuota: quota }) =>
    etcd && 'status' in etcd && quota ? { ...etcd.status, share: etcd.status.dbSize / quota, quota } : undefined,
  );
  const [fullest] = all.sort((one, other) => other.share - one.share);
  if (!fullest) {
    return UNKNOWN;
  }
  const { dbSize, dbSizeInUse, share, quota, node } = fullest;
  const limit = quota === Number.MAX_SAFE_INTEGER ? 'No quota' : `${Math.round(100 * share)}% of ${sizeOf(quota)}`;
  const note = `${limit} on ${node}; ${sizeOf(dbSizeInUse)} in use.`;
  return { tone: share >= 0.8 ? 'warn' : 'quiet', figure: sizeOf(dbSize), note };
}

export function cards(picture: Picture): VNode[] {
  const all = {
    'Pods that cannot be placed': podCard,
    'Last backup': backupCard,
    'Next certificate to expire': certificateCard,
    "etcd's size": etcdCard,
  };
  return Object.entries(all).map(([title, cardOf]) => {
    const { tone, figure, note } = cardOf(picture);
    const value = element('strong', tone === 'quiet' ? undefined : tone, figure);
    return element(
      'div',
      'panel',
      element('dt', 'quiet', title),
      element('dd', undefined, value, element('small', undefined, note)),
    );
  });
}
