import type { Finding } from '../domain/finding.ts';
import { newId } from '../domain/ids.ts';
import { SUMMARY } from './report.ts';

/** The faults that were there before anyone watched for a channel. They share a summary, also those that fall due late. */
export class Backlog {
  /** The fingerprints of those still in their waiting period. */
  waiting = new Set<string>();
  private summary?: { id: string; isUrgent: boolean };

  /** The summary that these join. One fault alone gets none, since that would be its card with less on it. */
  summaryFor(due: Finding[]): string | undefined {
    if (due.length === 0) return undefined;
    const isUrgent = due.some(({ severity }) => severity === 'critical');
    // An edit notifies nobody, so the first urgent fault needs a new message.
    if (this.summary && (this.summary.isUrgent || !isUrgent)) return this.summary.id;
    if (due.length + this.waiting.size < 2) return undefined;
    this.summary = { id: `${SUMMARY}${newId('of')}`, isUrgent };
    return this.summary.id;
  }
}
