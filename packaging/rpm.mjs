import { execFileSync } from 'node:child_process';
import { machine } from 'node:os';
import { join } from 'node:path';
import { manifest } from '../scripts/self-contained.mjs';
import { DESCRIPTION, packagingFile, SUMMARY, version } from './facts.mjs';
import { DOCS, PROGRAM, put } from './tree.mjs';

const NOTICES = packagingFile('notices.sh');

// A scriptlet's argument is the number of versions that will be installed once its own step is over.
const SPEC = `
# Node is shipped as it was built: not stripped, and with no links to its build ID.
%global __os_install_post %{nil}
%global debug_package %{nil}
%global _build_id_links none
%global _binary_payload w3.gzdio

Name: holdfast
Version: ${version}
Release: 1
Summary: ${SUMMARY}
License: ${manifest.license}
AutoProv: no
Recommends: ca-certificates, iproute, nftables

%description
${DESCRIPTION.join('\n')}

%install
cp -a "$TREE/usr" "$RPM_BUILD_ROOT"
cd "$RPM_BUILD_ROOT/usr/share"
mv zsh/vendor-completions zsh/site-functions
install -D -m 644 ../lib/holdfast/LICENSE licenses/holdfast/LICENSE
install -m 644 ../lib/holdfast/libexec/LICENSE licenses/holdfast/LICENSE.node
install -m 644 ../lib/holdfast/dist/LICENSES.txt licenses/holdfast/LICENSE.libraries

%post
${NOTICES}
after_install "$([ "$1" -eq 1 ] || echo upgrade)"

%postun
${NOTICES}
[ "$1" -gt 0 ] || after_removal

%files
/usr/bin/holdfast
/${PROGRAM}
/usr/share/bash-completion/completions/holdfast
/usr/share/fish/vendor_completions.d/holdfast.fish
/usr/share/zsh/site-functions/_holdfast
%doc /usr/share/man/man1/holdfast.1.gz
%doc /${DOCS}
%license /usr/share/licenses/holdfast
`;

/** Packs a copy of the tree at `root` into `folder`, and gives the package's path. */
export function writeRpm({ root, scratch, folder }) {
  const spec = join(scratch, 'holdfast.spec');
  put(spec, SPEC);
  const name = `holdfast-${version}-1.${machine()}.rpm`;
  const macros = {
    _topdir: join(scratch, 'rpm'),
    _dbpath: join(scratch, 'rpmdb'),
    _rpmdir: folder,
    _rpmfilename: name,
  };
  const definitions = Object.entries(macros).map(
    ([macro, value]) => `--define=${macro} ${value.replaceAll('%', '%%')}`,
  );
  execFileSync('rpmbuild', ['-bb', '--quiet', ...definitions, spec], {
    env: { ...process.env, TREE: root },
  });
  return join(folder, name);
}
