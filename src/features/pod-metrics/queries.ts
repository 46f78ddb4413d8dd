import type { IncomingMessage } from 'node:http';
import type { Kubernetes } from '../../base/clients/kubernetes.ts';
import type { Pod } from '../../base/clients/kubernetes-types.ts';
import { someOf } from '../../base/text.ts';
import { type User, userIn } from './front-proxy.ts';
import { readKubelet } from './kubelet.ts';
import { GROUP } from './objects.ts';
import { type Reply, refusal } from './reply.ts';
import { listOf, measure, type Question, questionIn, type Subject, tableOf } from './resources.ts';
import { Samples } from './samples.ts';

const MOST_AT_ONCE = 32;
const ONLY_METADATA = { accept: 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1' };

/** Answers the aggregator's requests for metrics. Who it is has been checked; for whom it asks has not. */
export function answerQueries(api: Kubernetes): (request: IncomingMessage) => Promise<Reply> {
  const samples = new Samples(readKubelet);
  let underWay = 0;
  return async (request) => {
    if (underWay >= MOST_AT_ONCE) {
      throw refusal(429, `this server answers at most ${MOST_AT_ONCE} requests for metrics at once`);
    }
    underWay++;
    try {
      return await answer(api, samples, request);
    } finally {
      underWay--;
    }
  };
}

async function answer(api: Kubernetes, samples: Samples, request: IncomingMessage): Promise<Reply> {
  const { pathname, searchParams } = new URL(request.url ?? '', 'https://daemon');
  const question = questionIn(pathname);
  if (!question) {
    throw refusal(404, 'the server could not find the requested resource');
  }
  if (['true', '1'].includes(searchParams.get('watch') ?? '')) {
    throw refusal(405, 'metrics cannot be watched');
  }
  await authorise(api, userIn(request.headersDistinct), question);
  const subjects = await findSubjects(api, question, searchParams);
  const wanted = new Map<string, string[]>();
  for (const { node, pod } of subjects) {
    wanted.set(node, (wanted.get(node) ?? []).concat(pod ?? []));
  }
  const taken = await samples.of(wanted);
  const measured = subjects.flatMap((subject) => measure(subject, taken.get(subject.node), question.version) ?? []);
  const silent = [...wanted.keys()].filter((node) => !taken.get(node));
  const silence = silent.length > 0 ? `no metrics from the kubelet of ${someOf(silent)}` : undefined;
  const body = question.name ? measured[0]?.object : listOf(question, measured);
  if (!body) {
    const why = silence ?? (subjects.length > 0 ? 'it has not been measured yet' : 'no such one is running');
    throw refusal(404, `${question.resource}.${GROUP} "${question.name}" not found: ${why}`);
  }
  const wantsTable = request.headers.accept?.includes('as=Table;v=v1;');
  return {
    status: 200,
    body: wantsTable ? tableOf(measured) : body,
    headers: silence ? { warning: `299 - "${silence}"` } : {},
  };
}

async function authorise(api: Kubernetes, user: User | undefined, question: Question): Promise<void> {
  if (!user) {
    throw refusal(401, 'the request names no user');
  }
  const verb = question.name ? 'get' : 'list';
  const { status } = await api.create<{ spec: object; status?: { allowed: boolean } }>(
    '/apis/authorization.k8s.io/v1/subjectaccessreviews',
    { spec: { ...user, resourceAttributes: { group: GROUP, verb, ...question } } },
  );
  if (!status?.allowed) {
    const where = question.namespace ? `in the namespace "${question.namespace}"` : 'at the cluster scope';
    throw refusal(403, `User "${user.user}" cannot ${verb} ${question.resource}.${GROUP} ${where}`);
  }
}

/** The API server applies the selectors, and refuses bad ones in its own words. */
async function findSubjects(api: Kubernetes, question: Question, query: URLSearchParams): Promise<Subject[]> {
  const { resource, namespace, name } = question;
  const isPods = resource === 'pods';
  const fields = [name ? `metadata.name=${name}` : query.get('fieldSelector'), isPods && 'status.phase=Running'];
  const pages = api.pages<Pod>(`/api/v1${namespace ? `/namespaces/${namespace}` : ''}/${resource}`, {
    labelSelector: query.get('labelSelector') ?? undefined,
    fieldSelector: fields.filter(Boolean).join(','),
    headers: isPods ? undefined : ONLY_METADATA,
  });
  const subjects: Subject[] = [];
  // A page at a time, so that a large cluster's Pods are never all in memory.
  for await (const { items } of pages) {
    subjects.push(...items.flatMap((item) => subjectOf(item, isPods) ?? []));
  }
  return subjects;
}

function subjectOf(
  { metadata: { name, namespace, labels, uid, annotations }, spec }: Pod,
  isPod: boolean,
): Subject | undefined {
  const metadata = { name, namespace, labels };
  if (!isPod) {
    return { metadata, node: name };
  }
  // A static pod's uid on its node is not that of its mirror in the API.
  const pod = annotations?.['kubernetes.io/config.mirror'] ?? uid ?? '';
  return spec?.nodeName ? { metadata, node: spec.nodeName, pod } : undefined;
}
