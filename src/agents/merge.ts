import { isDeepStrictEqual } from 'node:util';
import { type FieldProblem, Refusal } from '../domain/errors.ts';
import { clip } from '../domain/text.ts';

/** Two edits of `base` as one. Refuses where both changed the same field differently. */
export function mergeEdits<T extends object>(base: T, theirs: T, mine: T): T {
  const clashes: FieldProblem[] = [];
  const fields = [...new Set([...Object.keys(mine), ...Object.keys(theirs)])] as (keyof T & string)[];
  const merged = fields.map((field) => {
    const same = (a: T, b: T): boolean => isDeepStrictEqual(a[field], b[field]);
    if (same(mine, base)) return [field, theirs[field]];
    if (!same(theirs, base) && !same(theirs, mine)) {
      const now = clip(JSON.stringify(theirs[field]) ?? 'nothing', 200);
      clashes.push({ path: field, message: `Someone else changed this while you were editing, to ${now}` });
    }
    return [field, mine[field]];
  });
  if (clashes.length === 0) return Object.fromEntries(merged);
  const names = clashes.map(({ path }) => path).join(', ');
  throw new Refusal('conflict', `Someone else changed ${names} while you were editing. Nothing was saved.`, clashes);
}
