/** A filter whose test must be awaited. All are tested at once. */
export async function select<T>(items: readonly T[], test: (item: T) => Promise<boolean>): Promise<T[]> {
  const passed = await Promise.all(items.map((item) => test(item)));
  return items.filter((_, index) => passed[index]);
}
