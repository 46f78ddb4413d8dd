import { findProgram, searchPath } from '../../src/base/command.ts';
import type { TestLab } from './lab.ts';
import type { TestNode } from './node.ts';

const FOLDER = '/var/registry';

/** Makes a certificate for $ADDRESS, one for a client, and an image with a layer that no node has. */
const PREPARE = String.raw`
  new='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
  openssl req -x509 $new -subj /CN=authority -keyout ca.key -out ca.crt
  for name in server client; do
    openssl req -x509 $new -subj /CN=$name -CA ca.crt -CAkey ca.key -keyout $name.key -out $name.crt \
      -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:$ADDRESS
  done
  mkdir root; cp "$(command -v busybox)" root/; tar -C root -cf layer .
  digest() { echo sha256:$(sha256sum < $1 | cut -c1-64); }
  blob() { echo "{\"mediaType\": \"application/vnd.oci.image.$1\", \"digest\": \"$(digest $2)\", \"size\": $(stat -c %s $2)}"; }
  echo "{\"architecture\": \"$(dpkg --print-architecture)\", \"os\": \"linux\",
    \"rootfs\": {\"type\": \"layers\", \"diff_ids\": [\"$(digest layer)\"]}}" > config
  echo "{\"schemaVersion\": 2, \"mediaType\": \"application/vnd.oci.image.manifest.v1+json\",
    \"config\": $(blob config.v1+json config), \"layers\": [$(blob layer.v1.tar layer)]}" > manifest`;

const PUSH = `
  for repository in app hub/library/mirrored; do
    api=http://$ADDRESS:5002/v2/$repository
    for file in layer config; do
      to=$(curl -fsS --retry 30 --retry-connrefused --retry-delay 1 -X POST -o /dev/null -w '%header{location}' $api/blobs/uploads/)
      curl -fsS -X PUT -H 'Content-Type: application/octet-stream' --data-binary @$file "$to&digest=$(digest $file)"
    done
    curl -fsS -X PUT -H 'Content-Type: application/vnd.oci.image.manifest.v1+json' --data-binary @manifest $api/manifests/1
  done`;

/** Debian's docker-registry on three ports of a node, with `app:1` and `hub/library/mirrored:1`. Each holds only /busybox. */
export class TestRegistry {
  readonly #node: TestNode;
  /** Wants a client certificate and the login. */
  readonly strict: string;
  /** Wants the login. */
  readonly guarded: string;
  /** Has no TLS, and wants nothing. */
  readonly plain: string;

  private constructor(node: TestNode, address: string) {
    this.#node = node;
    [this.strict, this.guarded, this.plain] = [`${address}:5000`, `${address}:5001`, `${address}:5002`];
  }

  static async start(lab: TestLab, node: TestNode, password: string): Promise<TestRegistry> {
    const program = await lab.share((await findProgram('docker-registry', searchPath())) ?? 'docker-registry');
    const address = await node.address();
    const registry = new TestRegistry(node, address);
    const tls = { certificate: `${FOLDER}/server.crt`, key: `${FOLDER}/server.key` };
    const auth = { htpasswd: { realm: 'test', path: `${FOLDER}/htpasswd` } };
    const configs = {
      strict: { http: { addr: registry.strict, tls: { ...tls, clientcas: [`${FOLDER}/ca.crt`] } }, auth },
      guarded: { http: { addr: registry.guarded, tls }, auth },
      plain: { http: { addr: registry.plain } },
    };
    const storage = { filesystem: { rootdirectory: `${FOLDER}/data` } };
    const serve = Object.entries(configs).map(
      ([name, config]) => `
        echo '${JSON.stringify({ version: '0.1', storage, ...config })}' > ${name}.yaml
        systemd-run --collect --unit=registry-${name} -p StandardOutput=append:${FOLDER}/${name}.log ${program} serve ${FOLDER}/${name}.yaml`,
    );
    await registry.setPassword(password);
    await node.run([`cd ${FOLDER}; ADDRESS=${address}`, PREPARE, ...serve.reverse(), PUSH].join('\n'));
    return registry;
  }

  /** Of the user "puller". */
  async setPassword(password: string): Promise<void> {
    const bcrypt = String.raw`perl -e 'print "puller:", crypt(<STDIN>, "\$2y\$04\$" . "." x 22), "\n"'`;
    await this.#node.run(`mkdir -p ${FOLDER}; ${bcrypt} > ${FOLDER}/htpasswd`, { input: password });
  }

  read(file: 'ca.crt' | 'client.crt' | 'client.key'): Promise<string> {
    return this.#node.run(['cat', `${FOLDER}/${file}`]);
  }

  log(which: 'strict' | 'guarded' | 'plain'): Promise<string> {
    return this.#node.run(['cat', `${FOLDER}/${which}.log`]);
  }

  async stop(): Promise<void> {
    await this.#node.run(`systemctl stop 'registry-*'; rm -r ${FOLDER}`);
  }
}
