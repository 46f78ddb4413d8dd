// What operators and their tools do to a node by mistake. Each is the script that would do it on a real host.

import { MINUTE } from '../base/time.ts';
import { SYSTEM_NAMESPACE } from '../model/names.ts';
import { paths } from '../model/paths.ts';
import { DAEMON_UNIT, unitOf } from '../model/program.ts';
import { runInNode } from './enter.ts';
import type { Lab } from './layout.ts';

export const STATE_FILES = ['members.json', 'node.json', 'cluster.json', 'footprint.json', 'balancer.json'] as const;
export const DELETABLE = ['dns', 'node', 'roster', 'namespace', 'definitions'] as const;
export type Deletable = (typeof DELETABLE)[number];

export type Accident =
  | { readonly verb: 'hide-data' | 'flush' | 'mistype' }
  | { readonly verb: 'damage'; readonly file: (typeof STATE_FILES)[number] };

const HIDDEN = '/var/lab-hidden';
const MISTYPED = `${paths.configFolder}/zz-mistyped.yaml`;
const REQUIRE_NODE = `test -f ${paths.units}/${DAEMON_UNIT} || { echo 'it is not part of a cluster' >&2; exit 1; }`;

function scriptOf(accident: Accident): string {
  switch (accident.verb) {
    case 'hide-data':
      return `
        folder=$(systemctl show --value -p ExecStart ${unitOf('etcd')} | grep -oP -- '--data-dir=\\K\\S+') ||
          { echo 'it has no etcd' >&2; exit 1; }
        test ! -e ${HIDDEN} || exit 0
        systemctl stop ${DAEMON_UNIT} ${unitOf('etcd')}
        mkdir ${HIDDEN}
        ln -s "$folder" ${HIDDEN}/from
        mv "$folder/member" ${HIDDEN}/member
        systemctl start --no-block ${DAEMON_UNIT}`;
    case 'flush':
      return 'for table in filter nat mangle; do iptables -t $table -F; done; ! command -v nft || nft flush ruleset';
    case 'damage':
      return `: > ${paths.state}/${accident.file}; systemctl restart --no-block ${DAEMON_UNIT}`;
    case 'mistype':
      // A path, which only the running program finds wrong. A flag's name would be refused before any restart.
      return `
        program=kubelet
        test ! -f ${paths.units}/${unitOf('kube-apiserver')} || program=kube-apiserver
        echo "programs: {$program: {extraArgs: {client-ca-file: /etc/ca.ctr}}}" > ${MISTYPED}
        systemctl reload --no-block ${DAEMON_UNIT}`;
  }
}

async function runScript(lab: Lab, node: string, script: string, ...args: string[]): Promise<void> {
  await runInNode(lab, node, ['sh', '-ec', 'eval "$SCRIPT"', 'sh', ...args], {
    env: { SCRIPT: script },
    timeout: 2 * MINUTE,
  });
}

export function causeAccident(lab: Lab, node: string, accident: Accident): Promise<void> {
  return runScript(lab, node, `${REQUIRE_NODE}\n${scriptOf(accident)}`);
}

/** Brings hidden data back and takes a mistyped flag out. The other accidents are holdfast's to mend. */
export function undoAccidents(lab: Lab, node: string): Promise<void> {
  const script = `
    if test -e ${HIDDEN}; then
      # The server may have been given other data meanwhile, by a rejoin or a restore.
      test -e ${HIDDEN}/from/member || mv ${HIDDEN}/member ${HIDDEN}/from/member
      rm -r ${HIDDEN}
    fi
    if test -e ${MISTYPED}; then
      rm ${MISTYPED}
      systemctl reload-or-restart --no-block ${DAEMON_UNIT}
    fi`;
  return runScript(lab, node, script);
}

const DELETIONS: Readonly<Record<Deletable, string>> = {
  dns: 'kubectl delete --namespace=kube-system daemonset/coredns configmap/coredns service/kube-dns',
  node: 'kubectl delete node "$1"',
  roster: `kubectl delete --namespace=${SYSTEM_NAMESPACE} configmap "node.$1"`,
  namespace: `kubectl delete --wait=false namespace ${SYSTEM_NAMESPACE}`,
  definitions: "kubectl delete --wait=false $(kubectl get crd --output=name | grep '\\.holdfast\\.dev$')",
};

/** Deletes with kubectl on a server, as an admin would who first took holdfast's admission policies out of the way. */
export function deleteObjects(lab: Lab, server: string, what: Deletable, node = ''): Promise<void> {
  const script = `
    for try in $(seq 20); do
      said=$(${DELETIONS[what]} 2>&1) && exit 0
      echo "$said" | grep -q ValidatingAdmissionPolicy || break
      kubectl get validatingadmissionpolicybindings --output=name | grep /holdfast | xargs -r kubectl delete
      sleep 1
    done
    echo "$said" >&2
    exit 1`;
  return runScript(lab, server, script, node);
}
