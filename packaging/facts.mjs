// What both packages say of themselves.
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { hostname, userInfo } from 'node:os';
import { manifest } from '../scripts/self-contained.mjs';

/** dpkg and rpm both sort "1.0.0~rc.1" before "1.0.0", and give a hyphen another meaning. */
export const version = manifest.version.replaceAll('-', '~');

export const SUMMARY = 'Kubernetes installer and node supervisor';

export const DESCRIPTION = [
  'Turns plain Linux hosts into an upstream Kubernetes cluster, and keeps every',
  'node alive.',
  'The package holds the command and a Node.js of its own. It starts nothing:',
  '"holdfast init" or "holdfast join" makes the host a node.',
];

/** Whoever Debian's usual variables name, or else the last commit's author, or else the account that builds. */
export function maintainer() {
  const { DEBFULLNAME, DEBEMAIL } = process.env;
  const { stdout } = spawnSync('git', ['log', '-1', '--format=%an%n%ae'], { encoding: 'utf8' });
  const [name, email] = (stdout ?? '').split('\n');
  const { username } = userInfo();
  return `${DEBFULLNAME || name || username} <${DEBEMAIL || email || `${username}@${hostname()}`}>`;
}

/** A file of this folder. */
export function packagingFile(name) {
  return readFileSync(new URL(name, import.meta.url), 'utf8');
}
