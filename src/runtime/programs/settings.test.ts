import { expect, test } from 'vitest';
import { flagsOf } from './settings.ts';

test.each([
  ['enable-admission-plugins', 'NodeRestriction', ['A,B', 'C'], ['NodeRestriction,A,B,C']],
  ['enable-admission-plugins', 'NodeRestriction', [], ['NodeRestriction']],
  ['feature-gates', 'A=true,B=true', ['B=false, C=true'], ['A=true,B=false,C=true']],
  ['controllers', '*,bootstrapsigner,tokencleaner', ['*,-tokencleaner'], ['bootstrapsigner,*,-tokencleaner']],
  ['requestheader-allowed-names', 'ours', ['theirs'], ['ours,theirs']],
  ['service-account-issuer', 'ours', ['theirs'], ['theirs', 'ours']],
  ['kubelet-preferred-address-types', 'InternalIP,Hostname', ['Hostname'], ['Hostname']],
])("%s, where holdfast's is %s and the user's %j", (name, ours, theirs, wanted) => {
  for (const typed of [name, `--${name.replaceAll('-', '_')}`]) {
    expect(flagsOf({ [name]: ours }, { [typed]: theirs })).toEqual(wanted.map((value) => `--${name}=${value}`));
  }
});
