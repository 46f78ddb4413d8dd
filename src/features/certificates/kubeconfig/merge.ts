import { type Document, isMap, isSeq, parseDocument, type YAMLMap, type YAMLSeq } from 'yaml';
import { BadInput } from '../../../base/errors.ts';
import { parseYaml } from '../../../base/yaml.ts';
import type { Access } from './access.ts';

export interface Merged {
  readonly text: string;
  readonly context: string;
  /** Whether it is now the current context. */
  readonly current: boolean;
}

type Section = 'clusters' | 'users' | 'contexts';

function open(text: string, fileName: string): Document {
  // For its messages, which give line and column.
  const [first, second] = parseYaml(text, fileName);
  const document: Document = parseDocument(text);
  const isConfig = isMap(document.contents) && (document.get('kind') ?? 'Config') === 'Config';
  if (second || (first && !isConfig) || document.errors.length > 0) {
    throw new BadInput(`${fileName} is not a kubeconfig, so it was left as it is`, { fix: 'Name another file.' });
  }
  if (!first) {
    document.contents = document.createNode({ apiVersion: 'v1', kind: 'Config' });
  }
  return document;
}

function listOf(document: Document, section: Section, fileName: string): YAMLSeq {
  if ((document.get(section) ?? undefined) === undefined) {
    document.set(section, document.createNode([]));
  }
  const list = document.get(section);
  if (!isSeq(list)) {
    throw new BadInput(`${fileName} is not a kubeconfig: its "${section}" is not a list`, {
      fix: 'Name another file.',
    });
  }
  list.flow &&= list.items.length > 0;
  return list;
}

/**
 * Adds a cluster, a user and a context to a kubeconfig, and keeps its comments and all else in it. Entries are
 * renewed only if they belong to the same authority; a name that another cluster has gets a number.
 */
export function mergeKubeconfig(text: string, fileName: string, access: Access, use = false): Merged {
  const document = open(text, fileName);
  const find = (section: Section, name: string): YAMLMap | undefined =>
    listOf(document, section, fileName)
      .items.filter(isMap)
      .find((entry) => entry.get('name') === name);
  const fieldOf = (section: Section, name: string, ...path: string[]): unknown => find(section, name)?.getIn(path);
  const put = (section: Section, name: string, key: string, fields: object): void => {
    const entry = find(section, name);
    if (!entry) {
      listOf(document, section, fileName).add(document.createNode({ name, [key]: fields }));
      return;
    }
    // Field by field, so that a namespace or proxy that the user has set stays.
    for (const [field, value] of Object.entries(fields)) {
      const present = entry.getIn([key, field]);
      if (isSeq(present) && Array.isArray(value)) {
        // So do other programs' extensions.
        present.items = present.items.filter(
          (item) => !value.some(({ name }) => isMap(item) && item.get('name') === name),
        );
        present.items.push(...value.map((item) => document.createNode(item)));
      } else if (value !== undefined) {
        entry.setIn([key, field], value);
      }
    }
  };
  for (let attempt = 1; ; attempt++) {
    const cluster = attempt === 1 ? access.clusterName : `${access.clusterName}-${attempt}`;
    const context = access.userName === undefined ? cluster : `${access.userName}@${cluster}`;
    const authority = 'certificate-authority-data';
    const clusterIsOurs = fieldOf('clusters', cluster, 'cluster', authority) === access.cluster[authority];
    const contextIsOurs =
      clusterIsOurs &&
      fieldOf('contexts', context, 'context', 'cluster') === cluster &&
      fieldOf('contexts', context, 'context', 'user') === context &&
      fieldOf('users', context, 'user', 'client-key-data') !== undefined;
    const namesAreFree = !find('contexts', context) && !find('users', context);
    if ((clusterIsOurs || !find('clusters', cluster)) && (contextIsOurs || namesAreFree)) {
      put('clusters', cluster, 'cluster', access.cluster);
      put('users', context, 'user', access.user);
      put('contexts', context, 'context', { cluster, user: context });
      if (use || !document.get('current-context')) {
        document.set('current-context', context);
      }
      const current = document.get('current-context') === context;
      // kubectl takes a file that starts with "{" for JSON, and JSON is all that such a file may then hold.
      const isJson = text.trimStart().startsWith('{');
      const yaml = (): string => document.toString({ lineWidth: 0, indentSeq: false });
      return { text: isJson ? `${JSON.stringify(document.toJS(), undefined, 2)}\n` : yaml(), context, current };
    }
  }
}
