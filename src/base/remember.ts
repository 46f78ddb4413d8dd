/** Keeps the results of a costly pure function for the `most` texts that were last asked about. A throw is not kept. */
export function remembering<T extends object>(most: number, compute: (text: string) => T): (text: string) => T {
  const known = new Map<string, T>();
  return (text) => {
    const result = known.get(text) ?? compute(text);
    // A Map lists its keys in the order in which they were set.
    known.delete(text);
    known.set(text, result);
    const [oldest] = known.keys();
    if (known.size > most && oldest !== undefined) {
      known.delete(oldest);
    }
    return result;
  };
}
