import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { architecture } from '../scripts/self-contained.mjs';
import { DESCRIPTION, maintainer, packagingFile, SUMMARY, version } from './facts.mjs';
import { DOCS, PROGRAM, put } from './tree.mjs';

const COPYRIGHT = `Copyright ${new Date().getUTCFullYear()} the contributors to holdfast.

Holdfast is under the Apache License 2.0: /usr/share/common-licenses/Apache-2.0
The licences of the bundled libraries: /${PROGRAM}/dist/LICENSES.txt
The licences of the bundled Node.js: /${PROGRAM}/libexec/LICENSE
`;

function changelog() {
  return `holdfast (${version}) unstable; urgency=medium

  * See CHANGELOG.md.

 -- ${maintainer()}  ${new Date().toUTCString().replace('GMT', '+0000')}
`;
}

function control({ root, scratch }) {
  // dpkg-shlibdeps wants to be run in a source package, on a tree that has its DEBIAN folder.
  put(join(scratch, 'debian/control'), 'Source: holdfast\n');
  const options = { cwd: scratch, encoding: 'utf8' };
  const libraries = execFileSync(
    'dpkg-shlibdeps',
    ['-O', '--warnings=0', join(root, PROGRAM, 'libexec/node')],
    options,
  );
  const kibibytes = Number.parseInt(execFileSync('du', ['-sk', '--apparent-size', root], options), 10);
  return `Package: holdfast
Version: ${version}
Architecture: ${architecture}
Maintainer: ${maintainer()}
Installed-Size: ${kibibytes}
Depends: ${libraries.trim().replace('shlibs:Depends=', '')}
Recommends: ca-certificates, iproute2, nftables
Section: admin
Priority: optional
Description: ${SUMMARY}
 ${DESCRIPTION.join('\n ')}
`;
}

function script(action, call) {
  return `#!/bin/sh\nset -e\n\n${packagingFile('notices.sh')}\nif [ "$1" = ${action} ]; then\n  ${call}\nfi\n`;
}

/** Adds Debian's own files to the tree at `root`, packs it into `folder`, and gives the package's path. */
export function writeDeb({ root, scratch, folder }) {
  put(join(root, DOCS, 'copyright'), COPYRIGHT);
  put(join(root, DOCS, 'changelog.gz'), changelog());
  put(join(root, 'usr/share/lintian/overrides/holdfast'), packagingFile('lintian-overrides'));
  const sums = execFileSync('find', ['usr', '-type', 'f', '-exec', 'md5sum', '{}', '+'], { cwd: root });
  put(join(root, 'DEBIAN/md5sums'), sums);
  put(join(root, 'DEBIAN/control'), control({ root, scratch }));
  put(join(root, 'DEBIAN/postinst'), script('configure', 'after_install "$2"'), 0o755);
  put(join(root, 'DEBIAN/postrm'), script('remove', 'after_removal'), 0o755);
  const file = join(folder, `holdfast_${version}_${architecture}.deb`);
  // Every dpkg reads gzip, and xz would take a minute over Node.
  execFileSync('dpkg-deb', ['--root-owner-group', '-Zgzip', '-z3', '--build', root, file]);
  return file;
}
