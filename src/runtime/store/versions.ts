/** Orders versions by their numbers, with a pre-release before its release. A missing number counts as 0. */
export function compareVersions(left: string, right: string): number {
  const [leftRelease = '', leftPreview] = left.split('-');
  const [rightRelease = '', rightPreview] = right.split('-');
  const leftNumbers = leftRelease.split('.').map(Number);
  const rightNumbers = rightRelease.split('.').map(Number);
  for (const place of [0, 1, 2]) {
    const difference = (leftNumbers[place] ?? 0) - (rightNumbers[place] ?? 0);
    if (difference !== 0) {
      return difference;
    }
  }
  if (leftPreview === undefined || rightPreview === undefined) {
    return Number(leftPreview === undefined) - Number(rightPreview === undefined);
  }
  return leftPreview.localeCompare(rightPreview, 'en', { numeric: true });
}

/** "1.34" stands for any 1.34.x; a full version stands for itself. */
export function matchesVersion(version: string, wanted: string | undefined): boolean {
  return wanted === undefined || version === wanted || (!isFullVersion(wanted) && version.startsWith(`${wanted}.`));
}

export function isFullVersion(version: string): boolean {
  return version.split('.').length >= 3;
}

export function newestMatching(versions: readonly string[], wanted: string | undefined): string | undefined {
  return versions
    .filter((version) => matchesVersion(version, wanted))
    .sort(compareVersions)
    .at(-1);
}

/** Whether two releases of holdfast can be in one cluster: their minor versions are the same, or next to each other. */
export function workTogether(one: string, other: string): boolean {
  const [[olderMajor = 0, olderMinor = 0] = [], [major = 0, minor = 0] = []] = [one, other]
    .sort(compareVersions)
    .map((version) => version.split('.').map(Number));
  return major === olderMajor ? minor - olderMinor <= 1 : major === olderMajor + 1 && minor === 0;
}
