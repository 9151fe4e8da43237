import { and, count, eq, gt, isNull, sql } from 'drizzle-orm';
import type { Core } from '../agents/core.ts';
import { Refusal } from '../domain/errors.ts';
import { newId } from '../domain/ids.ts';
import { describeRef, type ObjectRef } from '../domain/kube.ts';
import { installSettings, type Settings } from '../domain/settings.ts';
import { clip } from '../domain/text.ts';
import type { Database } from '../store/contract.ts';
import { enqueue } from '../store/enqueue.ts';
import { notify, touch } from '../store/outbox.ts';
import { conversations, type Report, reports } from '../store/schema.ts';

export const DEFAULT_COOLDOWN_MS = 300_000;
/** Notices with this start to their id also show in the channel, since their card may be far up. */
export const RESURFACED = 'resurfaced:';
export const SUMMARY = 'summary:';
export const DIGEST = 'digest:';

const HOUR_MS = 3_600_000;
const MAX_MOMENTS = 40;
const MAX_ONSETS = 100;
const REPORTS_LOCK = 7_260_401;

export type NewReport = Omit<typeof reports.$inferInsert, 'id' | 'conversationId'>;

export async function requireReport(db: Database, id: string): Promise<Report> {
  const [report] = await db.select().from(reports).where(eq(reports.id, id));
  if (!report) throw new Refusal('not_found', `There is no report ${clip(id, 80)}. List the reports to see their ids.`);
  return report;
}

export async function reportOfConversation(db: Database, conversationId: string): Promise<Report | undefined> {
  return (await db.select().from(reports).where(eq(reports.conversationId, conversationId)))[0];
}

export function inChannel(channel: string | null): ReturnType<typeof eq> {
  return channel ? eq(reports.channel, channel) : isNull(reports.channel);
}

export function namespacesOfSubject({ kind, name, namespace }: ObjectRef): string[] | null {
  const own = kind === 'Namespace' ? name : namespace;
  return own ? [own] : null;
}

/** "Deployment shop/api: Container app is killed for memory" */
export function describeReport({ title, subject, subjects: [first] }: Report): string {
  return subject && first ? `${describeRef(first)}: ${title}` : title;
}

export function isSnoozed({ snoozedUntil }: Report): boolean {
  return !!snoozedUntil && snoozedUntil > new Date();
}

/** The only way reports are written. One is open at a time, so two sightings of a problem cannot both open a report. */
export class Ledger {
  readonly due = new Set<string>();

  constructor(
    private readonly core: Core,
    readonly tx: Database,
  ) {}

  /** Stores the change, with a line for the timeline if given, and redraws whatever shows the report. */
  async update(report: Report, change: Partial<Report>, moment?: string): Promise<Report> {
    const timeline = [...report.timeline, { at: new Date().toISOString(), text: moment ?? '' }];
    if (timeline.length > MAX_MOMENTS) timeline.splice(1, 1);
    const [updated] = (await this.tx
      .update(reports)
      .set({ ...change, ...(moment && { timeline }) })
      .where(eq(reports.id, report.id))
      .returning()) as [Report];
    return this.changed(updated, !!change.dueAt);
  }

  /** With `summary`, it joins that message and gets no card. */
  async open(settings: Settings, fields: NewReport, summary?: string): Promise<Report> {
    const conversationId = newId('conv');
    await this.tx.insert(conversations).values({ id: conversationId, channel: fields.channel, listensTo: '*' });
    const at = new Date().toISOString();
    const timeline = [{ at, text: `Opened: ${fields.title}` }];
    const place = fields.cardAt ? {} : await this.place(settings, fields, summary);
    const [opened] = (await this.tx
      .insert(reports)
      .values({ id: newId('rep'), conversationId, timeline, onsets: [at], dueAt: new Date(), ...fields, ...place })
      .returning()) as [Report];
    return this.changed(opened, true);
  }

  /** Opens a closed report again, to be investigated afresh. */
  revive(report: Report, change: Partial<Report>, moment: string): Promise<Report> {
    const now = new Date();
    const fresh = { state: 'open', closedAt: null, closedBy: null, clearSince: null, investigated: null } as const;
    const forgotten = { result: null, failure: null, filedBy: [] };
    return this.update(report, { ...fresh, ...forgotten, openedAt: now, dueAt: now, ...change }, moment);
  }

  /** A problem that has returned is news, which an edited card would not bring to anyone. */
  async reopen(settings: Settings, report: Report, change: Partial<Report>, summary?: string): Promise<Report> {
    const place = report.cardAt ? { digest: summary } : await this.place(settings, { ...report, ...change }, summary);
    const onsets = [...report.onsets, new Date().toISOString()].slice(-MAX_ONSETS);
    const reopened = await this.revive(report, { ...change, ...place, onsets }, 'Reopened: the problem is back');
    if (report.cardAt && !summary) {
      const fix = reopened.finding?.fix ? `Fix: ${reopened.finding.fix.summary}` : 'No fix is known yet.';
      const text = `Back on ${reopened.cluster} · ${clip(describeReport(reopened), 180)} · ${fix}`;
      await this.page(settings, reopened, `${RESURFACED}${report.id}:${Number(reopened.openedAt)}`, text);
    }
    return reopened;
  }

  close(report: Report, state: 'solved' | 'ignored', by: string, moment: string): Promise<Report> {
    const now = new Date();
    return this.update(report, { state, closedAt: now, closedBy: by, snoozedUntil: null, dueAt: now }, moment);
  }

  /** A new message in the report's thread that mentions the on-call group, once for each occasion. */
  async page(settings: Settings, report: Report, occasion: string, text: string): Promise<void> {
    if (isSnoozed(report)) return;
    const { onCallGroup } = installSettings(settings);
    const mentions = onCallGroup ? [onCallGroup] : [];
    await notify(this.core, this.tx, { id: occasion, conversationId: report.conversationId, text, mentions });
  }

  /** What is urgent always gets a card; the rest only while the channel has had few this hour. */
  private async place(settings: Settings, report: NewReport, summary?: string): Promise<Partial<Report>> {
    const { severity, channel = null } = report;
    if (summary) return { digest: summary };
    const [recent] = await this.tx
      .select({ cards: count() })
      .from(reports)
      .where(and(inChannel(channel), gt(reports.cardAt, new Date(Date.now() - HOUR_MS))));
    const hasRoom = severity === 'warning' && (recent?.cards ?? 0) < installSettings(settings).cardsPerHour;
    if (severity === 'critical' || hasRoom) return { cardAt: new Date() };
    return { digest: `${DIGEST}${channel}:${Math.floor(Date.now() / HOUR_MS)}` };
  }

  private async changed(report: Report, isDue: boolean): Promise<Report> {
    await touch(this.core, this.tx, 'report', report.id);
    if (isDue) this.due.add(report.id);
    return report;
  }
}

export async function withLedger<T>(core: Core, work: (ledger: Ledger) => Promise<T>): Promise<T> {
  const { result, due } = await core.db.transaction(async (tx) => {
    await tx.execute(sql`select pg_advisory_xact_lock(${REPORTS_LOCK})`);
    const ledger = new Ledger(core, tx);
    return { result: await work(ledger), due: ledger.due };
  });
  for (const id of due) await enqueue(core, 'observe', `report:${id}`);
  return result;
}

/** Changes one report, as it stands once nobody else is changing it. */
export function editReport<T>(
  core: Core,
  id: string,
  edit: (ledger: Ledger, report: Report) => Promise<T>,
): Promise<T> {
  return withLedger(core, async (ledger) => edit(ledger, await requireReport(ledger.tx, id)));
}
