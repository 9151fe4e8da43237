import { createHash } from 'node:crypto';

/** Numbers in [0, 1). Each purpose has a stream of its own, so that timing elsewhere does not shift it. */
export function seeded(seed: number, purpose: string) {
  let drawn = 0;
  return () => createHash('sha256').update(`${seed} ${purpose} ${drawn++}`).digest().readUInt32BE() / 2 ** 32;
}

export type Random = ReturnType<typeof seeded>;

export function pickWeighted<Choice extends string>(random: Random, weights: Record<Choice, number>) {
  const bag = Object.entries<number>(weights).flatMap(([choice, weight]) =>
    Array<Choice>(weight).fill(choice as Choice),
  );
  return bag[Math.floor(random() * bag.length)] as Choice;
}
