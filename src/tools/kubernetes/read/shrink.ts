import { clip } from '../../../domain/text.ts';

/** Below this, a part would be all marker and no content. */
const MIN_SHARE = 60;

function sizeOf(value: unknown): number {
  return JSON.stringify(value)?.length ?? 0;
}

/** Cuts a JSON value to about `budget` characters. Small parts stay whole, large ones share the rest; cuts are marked. */
export function shrink(value: unknown, budget: number): unknown {
  if (sizeOf(value) <= budget) return value;
  if (typeof value === 'string') return `${clip(value, Math.max(20, budget - 30))}[cut from ${value.length} chars]`;
  if (typeof value !== 'object' || value === null) return value;
  const parts = Object.entries(value).map(([key, part]) => ({ key, part, size: key.length + sizeOf(part) + 2 }));
  let room = budget;
  const kept = parts.filter(({ size }) => {
    room -= Math.min(size, Array.isArray(value) ? 4 * MIN_SHARE : MIN_SHARE);
    return room >= 0;
  });
  room = budget;
  for (const [index, entry] of kept.toSorted((a, b) => a.size - b.size).entries()) {
    const share = Math.floor(room / (kept.length - index));
    if (entry.size > share) entry.part = shrink(entry.part, share - entry.key.length);
    room -= Math.min(entry.size, share);
  }
  const note = kept.length < parts.length ? [`[${parts.length - kept.length} more cut]`] : [];
  if (Array.isArray(value)) return [...kept.map(({ part }) => part), ...note];
  return Object.fromEntries([...kept.map(({ key, part }) => [key, part]), ...note.map((text) => ['…', text])]);
}
