import { and, eq, isNull } from 'drizzle-orm';
import { accessOf } from '../access/roles.ts';
import { loadSettings } from '../access/settings.ts';
import type { Core } from '../agents/core.ts';
import { modelFor } from '../agents/models.ts';
import { findAgent } from '../agents/registry.ts';
import { closePending } from '../approvals/watch.ts';
import { SYSTEM } from '../domain/actor.ts';
import { Refusal } from '../domain/errors.ts';
import { digest } from '../domain/ids.ts';
import type { Settings } from '../domain/settings.ts';
import { clip } from '../domain/text.ts';
import { startRun } from '../runs/start.ts';
import { type Report, reports } from '../store/schema.ts';
import { describeDetail, describeProblem } from './briefing.ts';
import { describeReport, editReport, isSnoozed, RESURFACED, requireReport } from './report.ts';
import { loadDetail, type ReportDetail, WRITE_UP } from './view.ts';

const INVESTIGATE =
  'Find the cause of this problem. Call file_report with it, and propose the fix if there is a safe one.';
const WRITE_SUMMARY =
  'The incident is over. Write its summary from the timeline: what happened, for how long, the cause, what was done and what should follow. Call no tools.';

/** Each step gives the time at which it wants to be called again, if any. */
type Step = (core: Core, settings: Settings, detail: ReportDetail) => Promise<number | undefined>;

async function withdraw(core: Core, { history, runs, report }: ReportDetail, why: string): Promise<void> {
  for (const run of runs) {
    const pending = history.filter(({ runId, status }) => runId === run.id && status === 'pending');
    // What a person asked for in the thread while it is open, or after it closed, is theirs to decide.
    const isMoot = run.asker === SYSTEM.id || (!!report.closedAt && run.createdAt < report.closedAt);
    const ids = pending.map(({ id }) => id);
    if (isMoot && ids.length > 0) await closePending(core, run.id, 'withdrawn', why, ids);
  }
}

const investigate: Step = async (core, _settings, detail) => {
  const { report, investigation, status } = detail;
  const { id, agent, cluster, conversationId, fingerprint, subjects, round } = report;
  if (!agent || !report.reach || !report.cardAt || report.investigated === fingerprint) return undefined;
  if (report.clearSince && !report.firing && report.investigatedAt) return undefined;
  const isSettling = detail.proposals.some(({ status: each, outcome }) => each === 'applied' && !outcome);
  if ((investigation && !investigation.endedAt) || status === 'executing' || isSettling) {
    return Date.now() + core.timing.lookMs;
  }
  const allowedAt = report.investigatedAt ? Number(report.investigatedAt) + report.cooldownMs : 0;
  if (allowedAt > Date.now()) return allowedAt;

  await withdraw(core, detail, 'The problem is being investigated again.');
  await editReport(core, id, (ledger, now) => ledger.update(now, { result: null, failure: null }));
  const failure = await startRun(core, await accessOf(core, SYSTEM), {
    ...{ agent, cluster, conversationId, subjects },
    trigger: detail.incidents.length > 0 ? 'incident' : 'change',
    key: `report:${id}:${round}:${fingerprint}`,
    prompt: INVESTIGATE,
    context: describeProblem(detail),
  }).then(
    () => null,
    (error: unknown) => (error instanceof Refusal ? `Not investigated: ${error.message}` : Promise.reject(error)),
  );
  await editReport(core, id, (ledger, now) =>
    ledger.update(now, { investigated: fingerprint, investigatedAt: new Date(), round: round + 1, failure }),
  );
  return Date.now() + core.timing.lookMs;
};

/** Calls on-call to an urgent report, once its investigation has a fix to approve or has found none. */
const page: Step = async (core, settings, { report, status, proposals }) => {
  if (report.severity !== 'critical' || !report.cardAt || (report.clearSince && !report.firing)) return undefined;
  const waiting = proposals.filter((proposal) => proposal.status === 'pending');
  const isStuck = proposals.length === 0 && (status === 'needs_person' || status === 'failed');
  if (waiting.length === 0 && !isStuck) return undefined;
  const fix = isStuck
    ? 'No fix found: it needs a person'
    : `Fix: ${waiting.map(({ preview, reason }) => (reason.startsWith(preview.title) ? reason : `${preview.title}. ${reason}`).trim()).join('; ')}`;
  const text = `Urgent on ${report.cluster} · ${clip(describeReport(report), 160)} · ${fix}`;
  // A schedule files a lasting problem again and again, so the occasion is not the run.
  const occasion = `urgent:${report.id}:${Number(report.openedAt)}:${report.round}:${digest(waiting.map(({ preview }) => [preview.target, preview.title]))}`;
  await editReport(core, report.id, (ledger, now) => ledger.page(settings, now, occasion, text));
  return undefined;
};

/** Code saw the fix take, and nothing says otherwise. */
const closeIfRecovered: Step = async (core, _settings, { report, status, proposals }) => {
  const hasRecovered = status === 'executed' && proposals.some(({ outcome }) => outcome === 'recovered');
  if (!hasRecovered || proposals.some(({ status: each, outcome }) => each === 'applied' && !outcome)) return undefined;
  await editReport(core, report.id, async (ledger, now) => {
    if (now.state !== 'open' || now.firing || (now.finding && !now.clearSince)) return;
    await ledger.close(now, 'solved', SYSTEM.id, 'Solved: recovered after the fix');
  });
  return undefined;
};

const wake: Step = async (core, settings, { report }) => {
  if (!report.snoozedUntil) return undefined;
  await editReport(core, report.id, async (ledger, now) => {
    if (!now.snoozedUntil || isSnoozed(now)) return;
    const woken = await ledger.update(now, { snoozedUntil: null }, 'The snooze ended');
    const text = `Still open on ${now.cluster} after its snooze · ${describeReport(now)}`;
    if (now.cardAt) await ledger.page(settings, woken, `${RESURFACED}${now.id}:${Number(now.snoozedUntil)}`, text);
  });
  return undefined;
};

const wrapUp: Step = async (core, settings, detail) => {
  const { report, incidents, investigation } = detail;
  const isOver = report.closedBy === SYSTEM.id;
  await withdraw(core, detail, isOver ? 'The problem is over.' : `The report was ${report.state} by a person.`);
  const agent = report.agent ? await findAgent(core.db, report.agent) : undefined;
  const wasIncident = report.state === 'solved' && incidents.length > 0 && investigation?.trigger === 'incident';
  // With no model, the timeline is the summary.
  if (!wasIncident || !agent || !modelFor(core, settings, agent, report.cluster)) return undefined;
  await startRun(core, await accessOf(core, SYSTEM), {
    agent: agent.name,
    cluster: report.cluster,
    conversationId: report.conversationId,
    trigger: 'incident',
    key: `${WRITE_UP}${report.id}:${report.round}`,
    prompt: WRITE_SUMMARY,
    context: describeDetail(detail),
  }).catch((err: unknown) => {
    if (!(err instanceof Refusal)) throw err;
    core.log.warn({ err, report: report.id }, 'Could not start an incident summary');
  });
  return undefined;
};

function stepsFor(report: Report): Step[] {
  if (report.state !== 'open') return [wrapUp];
  if (!isSnoozed(report)) return [wake, closeIfRecovered, investigate, page];
  return [closeIfRecovered, async (): Promise<number> => Number(report.snoozedUntil)];
}

/** Does whatever a report is due for. Safe to call at any time. */
export async function advanceReport(core: Core, id: string): Promise<void> {
  const settings = await loadSettings(core.db);
  const load = async (): Promise<ReportDetail> => loadDetail(core.db, await requireReport(core.db, id));
  const { report, runs } = await load();
  const times = runs.some(({ endedAt }) => !endedAt) ? [Date.now() + core.timing.lookMs] : [];
  for (const step of stepsFor(report)) {
    const detail = await load();
    const next = detail.report.state === report.state ? await step(core, settings, detail) : undefined;
    if (next) times.push(next);
  }

  const dueAt = times.length > 0 ? new Date(Math.min(...times)) : null;
  // Whoever has made it due since then has queued another round.
  const unchanged = report.dueAt ? eq(reports.dueAt, report.dueAt) : isNull(reports.dueAt);
  await core.db
    .update(reports)
    .set({ dueAt })
    .where(and(eq(reports.id, id), unchanged));
  if (dueAt) await core.queues.add('observe', `report:${id}`, { delayMs: Math.max(1, Number(dueAt) - Date.now()) });
}
