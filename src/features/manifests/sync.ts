import { isDeepStrictEqual } from 'node:util';
import { ConnectionError } from '../../base/clients/http.ts';
import type { Kubernetes } from '../../base/clients/kubernetes.ts';
import { Failure, messageOf } from '../../base/errors.ts';
import { someOf } from '../../base/text.ts';
import type { Member } from '../../runtime/members.ts';
import {
  type Claim,
  holders,
  isFolderEmptied,
  keyOf,
  mayStillWant,
  readClaims,
  turnOf,
  writeClaims,
} from './claims.ts';
import { MANIFESTS_FOLDER } from './folder.ts';
import { Objects } from './objects.ts';
import type { Broken, Wanted } from './read.ts';

// The claims must fit in one ConfigMap.
const OBJECT_LIMIT = 3000;
const FIRST_KINDS = [
  'CustomResourceDefinition',
  'Namespace',
  'PriorityClass',
  'ServiceAccount',
  'Secret',
  'ConfigMap',
  'HelmChartConfig',
];

export interface SyncInput {
  readonly api: Kubernetes;
  readonly self: Member;
  readonly servers: readonly Member[];
  readonly wanted: readonly Wanted[];
  readonly broken: readonly Broken[];
  readonly signal: AbortSignal;
}

export interface SyncResult {
  readonly applied: number;
  readonly pruned: string[];
  /** They left the folder, and stay in the cluster because they, or others of their file, hold data. */
  readonly spared: string[];
  /** Each begins with a file and, where there is one, a line. */
  readonly problems: string[];
  /** Whether the API refused something, or an object is stranded. Either may pass without any file changing. */
  readonly unsettled: boolean;
}

function rank({ kind }: Claim): number {
  // A webhook whose own pods are not yet there would refuse them.
  if (kind.endsWith('WebhookConfiguration')) {
    return FIRST_KINDS.length + 1;
  }
  return FIRST_KINDS.includes(kind) ? FIRST_KINDS.indexOf(kind) : FIRST_KINDS.length;
}

function label({ kind, name }: Claim): string {
  return `${kind} ${name}`;
}

/** One pass: claims what this server's folder has, applies what no other server disputes, and prunes what is gone. */
export async function syncManifests(input: SyncInput): Promise<SyncResult> {
  const { api, self, servers, signal } = input;
  if (input.wanted.length > OBJECT_LIMIT) {
    throw new Failure(`the folder has ${input.wanted.length} objects, and the limit is ${OBJECT_LIMIT}`);
  }
  const problems = input.broken.filter(({ blank }) => !blank).map(({ problem }) => problem);
  const wanted = withoutRepeats(input.wanted, problems);
  const claims = await readClaims(api, servers);
  const publish = async (own: Claim[]): Promise<void> => {
    if (!isDeepStrictEqual(own, claims.get(self.name))) {
      await writeClaims(api, self, own);
      claims.set(self.name, own);
    }
  };
  const started = new Set([...claims.values()].flat().flatMap((claim) => (claim.started ? [runOf(claim)] : [])));
  const marked = (claim: Claim): Claim => (started.has(runOf(claim)) ? { ...claim, started: true } : claim);
  const present = (): Claim[] => [...wanted.values()].map(({ claim }) => marked(claim));
  const absent = (claims.get(self.name) ?? []).filter((claim) => !wanted.has(keyOf(claim)));
  const { held, stranded, leaving } = sortAbsent(absent, input);
  const emptied = input.broken.filter(({ blank, file }) => blank && held.some((claim) => claim.file === file));
  problems.push(...emptied.map(({ problem }) => problem));
  // Published before anything is applied, so that a kill cannot leave an object that nobody will prune.
  await publish([...present(), ...held, ...stranded, ...leaving]);
  // Read again: of two servers that drop an object at once, at least one then sees that the other has.
  const holding = holders(await readClaims(api, servers));

  const objects = new Objects(api, signal);
  const failedFiles = new Set<string>();
  const attempt = async (claim: Claim, place: string, act: () => Promise<unknown>): Promise<boolean> => {
    try {
      await act();
      return true;
    } catch (error) {
      if (signal.aborted || error instanceof ConnectionError) {
        throw error;
      }
      problems.push(`${place}: ${label(claim)}: ${messageOf(error)}`);
      return false;
    }
  };
  let applied = 0;
  for (const { claim, object, place } of [...wanted.values()].sort(
    (one, other) => rank(one.claim) - rank(other.claim),
  )) {
    const turn = turnOf({ server: self.name, claim: marked(claim) }, holding.get(keyOf(claim)) ?? []);
    if (turn.kind === 'disputed') {
      problems.push(
        `${place}: ${label(claim)} is not applied, since it differs in ${turn.by.server}'s ${turn.by.claim.file}`,
      );
    }
    if (turn.kind !== 'apply') {
      applied += turn.kind === 'done' ? 1 : 0;
      continue;
    }
    const worked = await attempt(claim, place, async () => {
      await objects.apply(claim, object);
      if (claim.kind === 'CustomResourceDefinition') {
        await objects.awaitEstablished(claim);
      }
      if (claim.kind === 'Job' && claim.apiVersion.startsWith('batch/')) {
        started.add(runOf(claim));
      }
    });
    if (worked) {
      applied++;
    } else {
      failedFiles.add(claim.file);
    }
  }

  const neededFiles = new Set<string>();
  for (const claim of leaving.filter((each) => !holding.has(keyOf(each)))) {
    const look = async (): Promise<unknown> => (await objects.needsItsFile(claim)) && neededFiles.add(claim.file);
    if (!failedFiles.has(claim.file) && !(await attempt(claim, claim.file, look))) {
      failedFiles.add(claim.file);
    }
  }
  const pruned: string[] = [];
  const spared: string[] = [];
  const remaining: Claim[] = [];
  for (const claim of leaving.toSorted((one, other) => rank(other) - rank(one))) {
    const prune = async (): Promise<void> => {
      const outcome = holding.has(keyOf(claim)) ? 'left' : await objects.prune(claim, neededFiles.has(claim.file));
      if (outcome !== 'left') {
        (outcome === 'deleted' ? pruned : spared).push(`${label(claim)} of ${claim.file}`);
      }
    };
    // A slip in a kind or a name makes one object vanish from its file, and another fail.
    if (failedFiles.has(claim.file) || !(await attempt(claim, claim.file, prune))) {
      remaining.push(claim);
    }
  }
  const standing: Claim[] = [];
  for (const claim of stranded) {
    const elsewhere = holding.get(keyOf(claim))?.some((holder) => !holder.claim.kept);
    if (!elsewhere && (await objects.isOwn(claim).catch(() => true))) {
      standing.push(claim);
    }
  }
  problems.push(...describeStranded(standing));
  await publish([...present(), ...held, ...standing, ...leaving.filter((claim) => remaining.includes(claim))]);
  return { applied, pruned, spared, problems, unsettled: failedFiles.size + remaining.length + standing.length > 0 };
}

function runOf(claim: Claim): string {
  return `${keyOf(claim)} ${claim.hash}`;
}

/** What becomes of the claims whose objects the folder no longer has. */
export function sortAbsent(
  absent: readonly Claim[],
  { wanted, broken }: Pick<SyncInput, 'wanted' | 'broken'>,
): Record<'held' | 'stranded' | 'leaving', Claim[]> {
  const files = [...new Set([...wanted.map(({ claim }) => claim.file), ...broken.map(({ file }) => file)])];
  const sorted: ReturnType<typeof sortAbsent> = { held: [], stranded: [], leaving: [] };
  for (const { leaving: _, kept, ...claim } of absent) {
    // A file that is put into the empty folder does not show that the disk is back. Only the claim's own file does.
    const stillStranded = kept === 'stranded' && !files.includes(claim.file);
    if (!stillStranded && broken.some((each) => mayStillWant(each, claim))) {
      sorted.held.push({ ...claim, kept: 'broken' });
    } else if (stillStranded || isFolderEmptied(claim, files)) {
      sorted.stranded.push({ ...claim, kept: 'stranded' });
    } else {
      sorted.leaving.push({ ...claim, leaving: true });
    }
  }
  return sorted;
}

function describeStranded(claims: readonly Claim[]): string[] {
  return [...new Set(claims.map(({ file }) => file))].map((file) => {
    const names = someOf(claims.filter((claim) => claim.file === file).map(label), 10);
    return `${MANIFESTS_FOLDER}/${file} went with all else in its folder, so ${names} stayed; put it back, or delete them with kubectl`;
  });
}

function withoutRepeats(all: readonly Wanted[], problems: string[]): Map<string, Wanted> {
  const wanted = new Map<string, Wanted>();
  for (const entry of all) {
    const first = wanted.get(keyOf(entry.claim));
    if (!first) {
      wanted.set(keyOf(entry.claim), entry);
    } else if (first.claim.hash !== entry.claim.hash) {
      problems.push(`${entry.place}: ${label(entry.claim)} is not applied, since ${first.place} already has it`);
    }
  }
  return wanted;
}
