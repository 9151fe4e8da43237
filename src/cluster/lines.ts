/** Regroups chunks of text into batches of whole lines. What a line holds beyond `maxLength` is dropped. */
export async function* splitLines(chunks: AsyncIterable<string>, maxLength = Infinity): AsyncGenerator<string[]> {
  let unfinished = '';
  for await (const chunk of chunks) {
    const lines = chunk.split('\n');
    lines[0] = unfinished.length < maxLength ? unfinished + lines[0] : unfinished;
    unfinished = lines.pop() ?? '';
    yield lines.map((line) => line.slice(0, maxLength));
  }
  if (unfinished) yield [unfinished.slice(0, maxLength)];
}
