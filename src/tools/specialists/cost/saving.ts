import type { Setting } from '../../../domain/settings.ts';
import type { Ranked } from '../report.ts';

export type Prices = Setting<'cluster'>['prices'];

export const GIB = 2 ** 30;

export interface Saving extends Ranked {
  /** A month, only where both the amount and its price are known. */
  dollars?: number;
}

export function formatDollars(dollars: number): string {
  return `$${dollars.toLocaleString('en-US', { minimumFractionDigits: 2, maximumFractionDigits: 2 })} a month`;
}

/** What has a price ranks first, by its worth; the rest by `size`. */
export function saving(line: string, dollars: number | undefined, size = 0): Saving {
  if (!dollars) return { line, weight: -1 / (1 + size) };
  return { line: `${line}: ${formatDollars(dollars)}`, dollars, weight: dollars };
}
