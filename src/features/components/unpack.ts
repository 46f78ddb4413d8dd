/**
 * Unpacks the wanted plain files of a tar. Each chunk is written before the next is read, so nothing queues in memory
 * and nothing is still being written after a failure. It reads past the tar's own end, where outer checksums lie.
 */
export async function unpackTar(
  chunks: AsyncIterable<Buffer>,
  cwd: string,
  isWanted: (path: string, size: number) => boolean,
): Promise<void> {
  const { extract } = await import('tar');
  const unpacker = extract({
    cwd,
    sync: true,
    strict: true,
    preserveOwner: false,
    filter: (path, entry) => 'type' in entry && entry.type === 'File' && isWanted(path, entry.size),
  });
  let failure: unknown;
  unpacker.on('error', (error) => {
    failure ??= error;
  });
  for await (const chunk of chunks) {
    unpacker.write(chunk);
    if (failure) {
      throw failure;
    }
  }
  unpacker.end();
  if (failure) {
    throw failure;
  }
}
