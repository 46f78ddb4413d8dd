/**
 * The SHA-256 of the default releases' files, by host and path. Each comes from a source other than the server that
 * holds the file, so a server or mirror that alters both a file and its published checksum is still found out.
 */
export const SHIPPED_DIGESTS: Readonly<Record<string, string>> = {
  // From the asset lists of kops.
  'dl.k8s.io/release/v1.36.4/bin/linux/amd64/kube-apiserver':
    '90939ee07af61ac3701c665647f9ce27f2f988f5c7fff406aa5794fd3e6328a6',
  'dl.k8s.io/release/v1.36.4/bin/linux/amd64/kube-controller-manager':
    'ddde92e0dd14e5a01c3b178b235a85c71d531f2f344eb519500c1032f0a0d234',
  'dl.k8s.io/release/v1.36.4/bin/linux/amd64/kube-proxy':
    '74cb03e6251ae711a9363c27d1050f5106cc71ecc3334722cf9c29404638cf7a',
  'dl.k8s.io/release/v1.36.4/bin/linux/amd64/kube-scheduler':
    '6ffbffcc6d57990b86a7ac4a547ad3e75b2c28cc901964f99bd13ffb304d2373',
  'dl.k8s.io/release/v1.36.4/bin/linux/amd64/kubectl':
    '8b8f088da2dab964f853b38464033b1be15ede2839eca751482357c45abdd05a',
  'dl.k8s.io/release/v1.36.4/bin/linux/amd64/kubelet':
    'cf2562db46c48ab84cc3791540778ee7fb1a0a008529adbb434723dd02ed8b4b',
  'dl.k8s.io/release/v1.36.4/bin/linux/arm64/kube-apiserver':
    '5dd6f9f59cf75c936f5789d788d6fc39ce9a39d3d8e503d7cad43468c1d1f092',
  'dl.k8s.io/release/v1.36.4/bin/linux/arm64/kube-controller-manager':
    '70f8cf4eca064585fd2add71f052c02a4ad9ad1378eb28c029d6e61574fe25dc',
  'dl.k8s.io/release/v1.36.4/bin/linux/arm64/kube-proxy':
    '342415ae03944d0368ccba6e0c33302bd59e92d08e7faf4817d4af9fc7ac134b',
  'dl.k8s.io/release/v1.36.4/bin/linux/arm64/kube-scheduler':
    '97a1eafa7185944d5f39d48b0bc9ddbe6c2810efa6e880c4ff9c8d2878a9db35',
  'dl.k8s.io/release/v1.36.4/bin/linux/arm64/kubectl':
    '0ecf44450ee6063bf19dd166a103ee6df4a9034455c2abce626e6eea657d73fb',
  'dl.k8s.io/release/v1.36.4/bin/linux/arm64/kubelet':
    'fd53ea3fcbd077844f50a3c67e9b52f62972a563674956bab0c0f4fb7ea37d50',
  'github.com/opencontainers/runc/releases/download/v1.4.3/runc.amd64':
    'f6ae8efc0fa40079e1475e97cbe9d1bd3f106a28d6af78a11d9f1bd565515e60',
  'github.com/opencontainers/runc/releases/download/v1.4.3/runc.arm64':
    '633301e2e32f8a5ad54031aab4901eb00308bec677dd15faa2751e8f9dab5ca4',
  'github.com/containernetworking/plugins/releases/download/v1.9.1/cni-plugins-linux-amd64-v1.9.1.tgz':
    'b98f74a0f8522f0a83867178729c1aa70f2158f90c45a2ca8fa791db1c76b303',
  'github.com/containernetworking/plugins/releases/download/v1.9.1/cni-plugins-linux-arm64-v1.9.1.tgz':
    '56171987d3947707c3563db2f4001bccaf50fd63468611b9f3cbecb1375ee7ec',
  // Two or more unrelated projects pin each of these. An image's is that of its index.
  'github.com/etcd-io/etcd/releases/download/v3.6.16/etcd-v3.6.16-linux-amd64.tar.gz':
    'c8c0d96d8292ef085deabbf735e9561d3d396768e4d606df005aa25964f21911',
  'get.helm.sh/helm-v4.2.0-linux-amd64.tar.gz': '97dbeb971be4ac4b27e3839976d9564c0fb35c6f3b1da89dd1e292d236af4096',
  'get.helm.sh/helm-v4.2.0-linux-arm64.tar.gz': '1f8de130dfbd04de64978e7b852a7a547be1404956a366608276d2520b678670',
  'github.com/traefik/traefik/releases/download/v3.7.19/traefik_v3.7.19_linux_amd64.tar.gz':
    '97534a68335a087137d0f2adecefe37c8216ac10114dc7e5b510f2a8a12f89be',
  'github.com/traefik/traefik/releases/download/v3.7.19/traefik_v3.7.19_linux_arm64.tar.gz':
    '6d796c41b8d3c8c31bb2faf1bfff1b5fcf603676ad9a773b29ffa7efa678881a',
  'registry.k8s.io/coredns/coredns:v1.14.6': '900f9c109f7a33545d3c811516e8376df9019147b750f5ce3e254468769176ea',
  'registry.k8s.io/pause:3.10.1': '278fb9dbcca9518083ad1e11276933a2e96f23de604a3a08cc3c80002767d24c',
};
