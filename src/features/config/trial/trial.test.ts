import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { Phase } from '../../../model/program-state.ts';
import type { Trial } from '../../../runtime/config/in-force.ts';
import { type Course, follow, type Look } from './standing.ts';
import { type Evidence, namedIn, nextStep, unprovenBy } from './verdict.ts';

const SECOND = 1000;

function look(phase: Phase, more: Partial<Look> & { pid?: number; reason?: string; since?: string } = {}): Look {
  const { pid = 1, reason = '', since = phase } = more;
  const state = { name: 'kubelet', phase, reason, since, pid } as const;
  return { state, current: true, lacksProgram: false, lacksCluster: false, ...more };
}

/** One look a second. */
function courseOf(looks: readonly Look[]): Course | undefined {
  return looks.reduce<Course | undefined>((before, each, index) => follow(before, each, index * SECOND), undefined);
}

const times = (count: number, each: Look): Look[] => Array.from({ length: count }, () => each);

test.each<[string, Look[], RegExp | undefined]>([
  ['a new crash loop', [look('ready'), look('crash-looping')], /would not stay up/],
  ["the former config's crash loop", times(10, look('crash-looping')), undefined],
  ['a slow start', times(30, look('starting')), undefined],
  ['a start without end', times(45, look('starting')), /not ready after 40s/],
  ['a wait for another program', times(200, look('unready', { lacksProgram: true })), undefined],
  ['a wait for other nodes', times(200, look('starting', { lacksCluster: true })), undefined],
  [
    'one restart',
    [look('ready'), look('restarting'), look('ready', { pid: 2 }), look('unready', { pid: 2 })],
    undefined,
  ],
  ['run after run', [1, 2, 3, 4].flatMap((pid) => [look('ready', { pid }), look('restarting', { pid })]), /again/],
])('whether %s is a failure', (_, looks, failure) => {
  expect(courseOf(looks)?.failure).toEqual(failure && expect.stringMatching(failure));
});

test('a process that was started with the former config proves nothing', () => {
  expect(courseOf(times(99, look('ready', { current: false })))?.kind).toBe('held');
});

const FLAG = ['programs', 'kubelet', 'extraArgs', 'max-pod'];
const MIRROR = ['registryMirrors', '_default'];
const course = (kind: Course['kind'], failure?: string): Course => ({
  kind,
  since: 0,
  firstPhase: '',
  pids: [],
  failure,
});
const [UP, CRASH, NAMED] = [course('up'), course('down', 'crashed'), course('down', 'unknown flag: --max-pod')];

function evidence(trial: Partial<Trial>, courses: Record<string, Course>, changed = [FLAG]): Evidence {
  const programs = changed.map((setting) => (setting === FLAG ? 'kubelet' : 'containerd'));
  return {
    trial: { sources: [], fallback: { sources: [], ran: true }, stage: 'trying', programs, excused: [], ...trial },
    changed,
    programs: [
      { name: 'containerd', needs: [] },
      { name: 'kubelet', needs: ['containerd'] },
      { name: 'kube-proxy', needs: [] },
    ],
    courses: new Map(Object.entries({ containerd: UP, kubelet: UP, 'kube-proxy': UP, ...courses })),
    now: 10 * SECOND,
  };
}

const undoing = (certain: boolean): Partial<Trial> => ({
  stage: 'undoing',
  failure: { program: 'kubelet', how: '', settings: '', certain },
});

test.each<[string, Evidence, string]>([
  ['all run', evidence({}, {}), 'pass'],
  ['its program fails', evidence({}, { kubelet: CRASH }), 'undo'],
  ['it fails after passing', evidence({ stage: 'passed' }, { kubelet: CRASH }), 'undo'],
  ['one that needs its program fails', evidence({}, { kubelet: CRASH }, [MIRROR]), 'undo'],
  ['an unrelated one fails', evidence({}, { 'kube-proxy': CRASH }), 'pass'],
  ['one fails, and nothing ever ran', evidence({ fallback: { sources: [] } }, { 'kube-proxy': CRASH }), 'wait'],
  ['it was down before', evidence({ excused: ['kubelet'] }, { kubelet: CRASH }), 'wait'],
  ['it was down before, and now names the flag', evidence({ excused: ['kubelet'] }, { kubelet: NAMED }), 'undo'],
  ['there is nothing to go back to', evidence({ fallback: undefined }, { kubelet: NAMED }), 'wait'],
  ['it runs again without it', evidence(undoing(false), {}), 'reject'],
  ['it fails without it too', evidence(undoing(false), { kubelet: CRASH }), 'excuse'],
  ['it fails without it too, but named the flag', evidence(undoing(true), { kubelet: CRASH }), 'reject'],
  [
    'going back breaks what it needs',
    evidence(undoing(false), { containerd: CRASH, kubelet: course('held') }),
    'excuse',
  ],
])('a trial in which %s', (_, given, kind) => {
  expect(nextStep(given).kind).toBe(kind);
});

test('a config never passes while a program that it changes is not up', () => {
  const anyCourse = fc.constantFrom(UP, CRASH, NAMED, course('held'), course('down'));
  const notUp = anyCourse.filter((each) => each !== UP);
  const excused = fc.subarray(['containerd', 'kubelet', 'kube-proxy']);
  fc.assert(
    fc.property(notUp, anyCourse, excused, (kubelet, containerd, names) => {
      expect(nextStep(evidence({ excused: names }, { kubelet, containerd })).kind).not.toBe('pass');
    }),
    { seed: 1 },
  );
});

test('a caller stops waiting only for a program that is down for another cause', () => {
  expect(unprovenBy(evidence({ excused: ['kubelet'] }, { kubelet: CRASH }))).toEqual(['kubelet']);
  expect(unprovenBy(evidence({}, { kubelet: CRASH }))).toBeUndefined();
  expect(unprovenBy(evidence({ excused: ['kubelet'] }, { kubelet: course('down') }))).toBeUndefined();
});

test('last words name a flag by its dashes, and a key only if it is no plain word', () => {
  const [address, maxPods] = ['address', 'maxPods'].map((key) => ['programs', 'kubelet', 'config', key]);
  const settings = [FLAG, address ?? [], maxPods ?? []];
  expect(namedIn('address already in use; see --max-pods', 'kubelet', settings)).toEqual([]);
  expect(namedIn('field KubeletConfiguration.maxPods, "--max-pod"', 'kubelet', settings)).toEqual([FLAG, maxPods]);
});
