import { merged } from '../../src/base/merge.ts';
import { parsePins } from '../../src/features/components/pins.ts';

/** HOLDFAST_TEST_VERSIONS, such as "containerd=2.1 etcd=3.5", puts any lab on other programs. A test's own pins win. */
export function withChosenVersions(config: object | undefined): object | undefined {
  const chosen = process.env.HOLDFAST_TEST_VERSIONS?.trim();
  return chosen ? merged({ components: { versions: parsePins(chosen.split(/\s+/)) } }, { ...config }) : config;
}
