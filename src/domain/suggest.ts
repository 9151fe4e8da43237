import { distance } from 'fastest-levenshtein';

/** The known name that `typed` is most likely a slip for. */
export function closest(typed: string, known: readonly string[]): string | undefined {
  const word = typed.toLowerCase().slice(0, 100);
  const [best] = known
    .map((name) => ({ name, slips: distance(word, name.toLowerCase()) }))
    .filter(({ name, slips }) => slips <= Math.max(2, name.length / 4) || (word.length > 2 && name.startsWith(word)))
    .sort((a, b) => a.slips - b.slips);
  return best?.name;
}

/** ` Did you mean "x"?`, or nothing. */
export function didYouMean(typed: string, known: readonly string[]): string {
  const name = closest(typed, known);
  return name ? ` Did you mean "${name}"?` : '';
}
