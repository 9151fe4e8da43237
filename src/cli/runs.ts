import { clip, formatDuration, plural } from '../domain/text.ts';
import type { RunDetailJson, RunJson } from '../http/api/runs.ts';
import { proposalTable } from './approvals.ts';
import { Client, path } from './client.ts';
import { type ListOptions, list, type Output, show } from './listing.ts';
import { oneLine, table } from './terminal.ts';

const PROMPT_PREVIEW_CHARS = 50;

function row(run: RunJson): string[] {
  return [
    run.run_id,
    run.agent_type,
    run.cluster_id,
    run.status,
    run.trigger,
    `${formatDuration(Date.now() - Date.parse(run.created_at))} ago`,
    run.duration_ms === null ? '-' : formatDuration(run.duration_ms),
    String(run.tokens),
    run.cost === null ? '-' : `$${run.cost.toFixed(3)}`,
    clip(oneLine(run.prompt), PROMPT_PREVIEW_CHARS),
  ];
}

export function listRuns(options: ListOptions): Promise<void> {
  const head = ['ID', 'AGENT', 'CLUSTER', 'STATUS', 'TRIGGER', 'STARTED', 'TOOK', 'TOKENS', 'COST', 'PROMPT'];
  return list<RunJson>(new Client(), '/runs', options, (runs) =>
    runs.length > 0 ? table(head, runs.map(row)) : 'No runs.',
  );
}

function describe(run: RunDetailJson): string {
  const spent = run.made_by === 'rules' ? 'made by rules' : plural(run.tokens, 'token');
  return [
    `${run.run_id}: ${run.agent_type} on ${run.cluster_id}, ${run.status}, started ${run.created_at}, ${spent}`,
    run.prompt.replace(/^/gm, '> '),
    run.answer,
    run.error && `Failed: ${run.error}`,
    run.proposals.length > 0 && proposalTable(run.proposals),
    run.reports.map(({ id, title }) => `Filed ${id}: ${title}`).join('\n'),
    `Run page: ${run.page_url}`,
  ]
    .filter(Boolean)
    .join('\n\n');
}

export async function showRun(id: string, options: Output): Promise<void> {
  show(await new Client().json<RunDetailJson>('GET', path`/runs/${id}`), options, describe);
}
