// All that is ever run on a host. It is fixed text: whatever comes from the fleet file or a server reaches it as data,
// on standard input. It needs a POSIX shell, coreutils and flock, since a host may have no Node, and not even tar.
import { SYSTEM_PATH } from '../../base/command.ts';
import { paths } from '../../model/paths.ts';
import { pkiFiles } from '../../runtime/pki/files.ts';
import { CURRENT_RELEASE } from '../../runtime/release.ts';

/** The host's own `config`. That it exists also shows a node to have come from a fleet file. */
export const OWN_FILE: string = `${paths.configFolder}/50-fleet.yaml`;
/** The top-level `config`, for init. It would win over the ClusterConfig, so it goes once that has come. */
export const START_FILE: string = `${paths.configFolder}/00-fleet-start.yaml`;

export const TOKEN_NOTE = 'made by fleet apply';

/** What a login shell prints lies outside these two lines. The second is printed only after success. */
export const BEGIN = 'holdfast-fleet-begin';
export const END = 'holdfast-fleet-end';

const COMMON = String.raw`
set -eu
umask 022
cd /
export PATH=${SYSTEM_PATH}
trap '' PIPE
trap 'exit 1' HUP TERM
printf '\n%s\n' ${BEGIN}
printf '\n%s\n' ${BEGIN} >&2
before=${paths.configFolder}/.50-fleet.before
holdfast() { ${CURRENT_RELEASE}/bin/holdfast "$@"; }
staged() { "$stage/node" "$stage/dist/cli.js" "$@"; }
done_() { printf '\n%s\n' ${END}; }
hold() { done_; cat >/dev/null; }
await_setup() { (flock -w 1800 9 9</run/holdfast.lock) 2>/dev/null || :; }
use_node() {
  case $("$1" --version) in
    v20.19.* | v20.[2-9][0-9].* | v2[1-9].* | v[3-9][0-9].*) ln -sfn "$1" "$stage/node" ;;
    *) return 1 ;;
  esac
}
write() {
  mkdir -p ${paths.configFolder}
  (umask 077; printf %s "$2" | base64 -d > "$1.new")
  sync "$1.new"
  mv "$1.new" "$1"
}`;

/** Each reads its arguments as whole lines, so that one which a kill has cut short is never used. */
const VERBS = {
  survey: String.raw`
    if [ -e /run/holdfast.lock ]; then echo 'Waiting for an init, join or reset that is under way' >&2; await_setup; fi
    put() { printf '%s ' "$1"; base64 | tr -d '\n'; echo; }
    file() { if [ -e "$2" ]; then put "$1" < "$2"; fi; }
    uname -sm | put system
    { uname -n; cat /proc/sys/kernel/random/boot_id /etc/machine-id 2>/dev/null; } | put identity
    readlink ${CURRENT_RELEASE} | put release
    file node ${paths.state}/node.json
    file cluster ${paths.state}/cluster.json
    file members ${paths.state}/members.json
    file authority ${pkiFiles.authority('cluster')}
    file setup ${paths.journal}/setup.json
    file own ${OWN_FILE}
    file start ${START_FILE}
    file before "$before"
    date +%s | put time`,

  // Not in /tmp, from which a hardened host runs no program.
  stage: `
    for old in ${paths.state}-fleet.*; do [ ! -d "$old" ] || flock -n "$old" rm -rf "$old" || :; done
    stage=$(mktemp -d ${paths.state}-fleet.XXXXXX)
    trap 'await_setup; rm -rf "$stage"' EXIT
    exec 8<"$stage"
    flock 8
    echo "$stage"
    for node in ${paths.sharedStore}/node/*/bin/node ${paths.store}/node/*/bin/node \\
      /usr/lib/holdfast/libexec/node /usr/local/bin/node /usr/bin/node; do
      if use_node "$node" 2>/dev/null; then echo has-node; break; fi
    done
    hold`,

  put: `
    read -r path
    mkdir -p "$(dirname "$path")"
    cat > "$path"
    chmod 755 "$path"`,

  tryNode: `
    read -r stage
    read -r node
    use_node "$stage/$node"`,

  putRelease: `
    read -r stage
    mkdir "$stage/dist"
    cd "$stage/dist"
    "$stage/node" -e '
      const fs = require("fs");
      require("stream/consumers").json(process.stdin.pipe(require("zlib").createGunzip())).then((files) => {
        for (const [name, text] of files) fs.writeFileSync(name, text, "latin1");
      });'`,

  inspect: `
    read -r stage
    staged fleet inspect`,

  place: `
    read -r own
    read -r start
    write ${OWN_FILE} "$own"
    if [ -n "$start" ]; then write ${START_FILE} "$start"; else rm -f ${START_FILE}; fi`,

  fetch: `
    read -r stage
    staged components fetch --from "$stage/bundle"
    rm "$stage/bundle"`,

  init: `
    read -r stage
    staged init`,

  join: `
    read -r stage
    staged join --timeout 1m -`,

  // The token ends with the connection, and so also if the command is killed.
  token: String.raw`
    read -r role
    read -r uses
    made=$(holdfast token create --role "$role" --uses "$uses" --ttl 2h --description '${TOKEN_NOTE}' --json)
    id=$(printf '%s\n' "$made" | sed -n 's/^ *"id": "\([0-9a-f]*\)".*/\1/p')
    trap 'holdfast token revoke "$id" >/dev/null || exit 1' EXIT
    printf '%s\n' "$made"
    hold`,

  tokens: 'holdfast token list --json',

  revoke: `
    read -r id
    holdfast token revoke "$id"`,

  previewConfig: 'holdfast apply -f - --dry-run',
  checkConfig: 'holdfast apply -f - --dry-run --json',
  // The user was asked about the keys that `checkConfig` said would be dropped.
  applyConfig: `
    read -r flag
    holdfast apply -f - --wait --yes $flag >&2`,

  dropStart: `
    mv ${START_FILE} ${START_FILE}.dropped
    holdfast config reload || { mv ${START_FILE}.dropped ${START_FILE}; exit 1; }
    rm ${START_FILE}.dropped`,

  // While the earlier file is kept, the change counts as unfinished.
  reconfigure: `
    read -r own
    [ -e "$before" ] || write "$before" "$(base64 2>/dev/null < ${OWN_FILE} || :)"
    write ${OWN_FILE} "$own"
    if ! holdfast config reload; then
      write ${OWN_FILE} "$(base64 < "$before")"
      holdfast config reload >/dev/null 2>&1 && rm "$before"
      exit 1
    fi
    rm "$before"`,

  kubeconfig: `
    read -r user
    holdfast kubeconfig --user "$user" --group holdfast:admins`,

  kubeconfigs: 'holdfast kubeconfig list --json',
  authority: `cat ${pkiFiles.authority('cluster')}`,

  nodes: `${paths.state}/bin/kubectl --kubeconfig ${paths.adminKubeconfig} --request-timeout 30s get --raw /api/v1/nodes`,
} as const;

export type Verb = keyof typeof VERBS;

export function scriptOf(verb: Verb): string {
  return `${COMMON}\n${VERBS[verb]}\ndone_ 2>/dev/null || :\n`;
}
