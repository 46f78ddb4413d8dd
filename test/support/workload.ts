import { BUSYBOX_IMAGE } from '../../src/features/components/sources/conda.ts';

interface PodManifest {
  readonly metadata: { readonly name: string; readonly labels: Record<string, string> };
  readonly [field: string]: unknown;
  readonly spec: { readonly [field: string]: unknown; readonly containers: [Record<string, unknown>] };
}

/** A pod that runs a shell script in the lab's busybox image. `spec` adds to its spec, as in `{ nodeName }`. */
export function busyboxPod(name: string, script: string, spec: object = {}): PodManifest {
  const containers: PodManifest['spec']['containers'] = [{ name, image: BUSYBOX_IMAGE, command: ['sh', '-c', script] }];
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name, labels: { app: name } },
    spec: { terminationGracePeriodSeconds: 1, containers, ...spec },
  };
}

/** A pod that serves "hello from NAME" on port 8080, and a Service of the same name on port 80. */
export function webService(name: string, spec: object = {}): [PodManifest, object] {
  const script = `echo hello from ${name} > /tmp/index.html; exec httpd -f -p 8080 -h /tmp`;
  const ports = [{ port: 80, targetPort: 8080 }];
  return [
    busyboxPod(name, script, spec),
    { apiVersion: 'v1', kind: 'Service', metadata: { name }, spec: { selector: { app: name }, ports } },
  ];
}
