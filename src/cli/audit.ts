import type { AuditEntryJson } from '../http/api/audit.ts';
import { Client } from './client.ts';
import { type ListOptions, list } from './listing.ts';
import { table } from './terminal.ts';

interface AuditOptions extends ListOptions {
  since?: string;
  until?: string;
  export?: boolean;
}

function asTable(entries: AuditEntryJson[]): string {
  const rows = entries.map(({ at, actor, action, cluster, subject }) => [at, actor, action, cluster ?? '-', subject]);
  return rows.length > 0 ? table(['TIME', 'WHO', 'ACTION', 'CLUSTER', 'SUBJECT'], rows) : 'No entries.';
}

export function audit(words: string[], options: AuditOptions): Promise<void> {
  const filter = { search: words.join(' '), since: options.since, until: options.until };
  return options.export
    ? new Client().download('/audit/export', { ...filter, cluster_id: options.cluster }, process.stdout)
    : list(new Client(), '/audit', options, asTable, filter);
}
