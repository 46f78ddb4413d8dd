/** Like `Promise.all(items.map(work))`, with at most `limit` under way at once. After a failure no more are started. */
export async function mapAtMost<Item, Result>(
  limit: number,
  items: readonly Item[],
  work: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  const queue = items.entries();
  let failed = false;
  const takeTurns = async (): Promise<void> => {
    for (const [index, item] of queue) {
      if (failed) {
        return;
      }
      results[index] = await work(item);
    }
  };
  try {
    await Promise.all(Array.from({ length: Math.min(limit, items.length) }, takeTurns));
  } catch (error) {
    failed = true;
    throw error;
  }
  return results;
}
