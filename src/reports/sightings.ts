import { and, arrayOverlaps, desc, eq, inArray, isNull } from 'drizzle-orm';
import type { Core } from '../agents/core.ts';
import type { Diagnosis } from '../detect/detect.ts';
import { groupBy } from '../detect/objects.ts';
import type { Finding } from '../domain/finding.ts';
import { refKey } from '../domain/kube.ts';
import { includesNamespace } from '../domain/reach.ts';
import type { Settings } from '../domain/settings.ts';
import { LOG_READERS } from '../runs/evidence.ts';
import type { Database } from '../store/contract.ts';
import { type Report, reports } from '../store/schema.ts';
import { addLogs } from '../tools/kubernetes/diagnosis/logs.ts';
import type { Backlog } from './backlog.ts';
import { isMuted } from './mutes.ts';
import type { Post } from './posts.ts';
import { inChannel, type Ledger, type NewReport, namespacesOfSubject, withLedger } from './report.ts';
import type { Survey } from './survey.ts';

/** A finding, as one agent sees it. */
export interface Sighting {
  post: Post;
  survey: Survey;
  diagnosis: Diagnosis;
  cooldownMs: number;
  /** It was there before anyone was watching. */
  backlog?: boolean;
}

type FindingColumns = Pick<
  Report,
  'finding' | 'subject' | 'subjects' | 'objects' | 'title' | 'reason' | 'severity' | 'fingerprint' | 'since'
>;

export function findingColumns(survey: Survey, diagnosis: Diagnosis, finding = diagnosis.finding): FindingColumns {
  const { cluster, kind, namespace, name, summary, reason, severity, fingerprint, since } = finding;
  return {
    ...{ reason, severity, fingerprint },
    finding: { ...finding, unchecked: survey.uncheckedFor(finding) },
    subject: refKey(finding),
    subjects: [{ cluster, kind, namespace, name }],
    objects: survey.objectsOf(diagnosis),
    title: summary,
    since: since ? new Date(since) : new Date(),
  };
}

/** The newest report in the channel about each of these objects. */
export async function reportsOn(
  db: Database,
  channel: string | null,
  subjects: string[],
): Promise<Map<string, Report>> {
  const rows = await db
    .select()
    .from(reports)
    .where(and(inChannel(channel), inArray(reports.subject, subjects)))
    .orderBy(reports.number);
  return new Map(rows.map((report) => [report.subject ?? '', report]));
}

/** Ignoring is for one kind of fault on one object: a fault of another kind there is a new problem. */
async function ignoredIn(
  db: Database,
  channel: string | null,
  subjects: string[],
): Promise<(finding: Finding) => boolean> {
  const rows = await db
    .select({ subject: reports.subject, finding: reports.finding })
    .from(reports)
    .where(and(inChannel(channel), inArray(reports.subject, subjects), eq(reports.state, 'ignored')));
  const bySubject = groupBy(rows, ({ subject }) => subject);
  return (finding) =>
    !!bySubject.get(refKey(finding))?.some((row) => !row.finding || row.finding.reason === finding.reason);
}

/** A report solved by a person stays so while the very fault that they saw lingers. */
function isNews(report: Report | undefined, finding: Finding): boolean {
  if (!report || report.state === 'ignored') return true;
  if (report.finding?.fingerprint !== finding.fingerprint) return true;
  if (report.state === 'solved') return !!report.clearSince;
  return report.finding.severity !== finding.severity || report.finding.impact !== finding.impact;
}

/** An open report that alerts made about one of these objects, which no detector has confirmed yet. */
async function alertedOn(
  db: Database,
  channel: string | null,
  finding: Finding,
  objects: string[],
): Promise<Report | undefined> {
  const unconfirmed = and(eq(reports.firing, true), isNull(reports.finding), arrayOverlaps(reports.objects, objects));
  const [report] = await db
    .select()
    .from(reports)
    .where(and(inChannel(channel), unconfirmed))
    .orderBy(desc(reports.number))
    .limit(1);
  // Its agent must be able to see the cause, or it could not see it heal.
  const seesCause = report?.reach && includesNamespace(report.reach.namespaces, finding.namespace);
  return seesCause && report.state !== 'solved' ? report : undefined;
}

/** Adds a detector's finding to a report that alerts or an agent opened. */
export function confirmedBy(report: Report, columns: FindingColumns): Partial<Report> {
  const { finding, subject, subjects, objects, fingerprint, since, severity } = columns;
  const others = report.subjects.filter((ref) => refKey(ref) !== subject);
  // Its investigation ran the same detectors, so it has had any finding that is older.
  const wasSeen = !!report.investigated && !!report.investigatedAt && since <= report.investigatedAt;
  return {
    ...{ finding, subject, fingerprint, clearSince: null },
    subjects: [...subjects, ...others],
    objects: [...new Set([...report.objects, ...objects])],
    ...(severity === 'critical' && { severity }),
    ...(wasSeen && { investigated: fingerprint }),
  };
}

async function record(
  ledger: Ledger,
  settings: Settings,
  { post, survey, diagnosis, cooldownMs }: Sighting,
  finding: Finding,
  summary: string | undefined,
): Promise<void> {
  const { channel, cluster, reach } = post;
  const columns = findingColumns(survey, diagnosis, finding);
  const key = refKey(finding);
  if ((await ignoredIn(ledger.tx, channel, [key]))(finding)) return;
  const newest = (await reportsOn(ledger.tx, channel, [key])).get(key);
  const own = newest?.state === 'ignored' ? undefined : newest;
  const alerted =
    own && own.state !== 'solved' ? undefined : await alertedOn(ledger.tx, channel, finding, columns.objects);
  const report = alerted ?? own;
  const duty = { agent: post.agent.name, reach, cooldownMs };
  if (!report) {
    const fields: NewReport = { ...columns, ...duty, channel, cluster, namespaces: namespacesOfSubject(finding) };
    await ledger.open(settings, fields, summary);
    return;
  }
  if (!alerted && !isNews(report, finding)) return;
  if (report.state === 'solved') {
    await ledger.reopen(settings, report, { ...columns, ...duty }, summary);
    return;
  }
  const isNewEvidence = report.finding?.fingerprint !== finding.fingerprint;
  const escalates = finding.severity === 'critical' && report.severity !== 'critical';
  const change = report.finding && !report.firing ? { ...columns, since: report.since } : confirmedBy(report, columns);
  await ledger.update(
    report,
    {
      ...change,
      ...(report.finding && { investigated: report.investigated }),
      ...(!report.agent && duty),
      ...(escalates && { cardAt: report.cardAt ?? new Date() }),
      ...((isNewEvidence || escalates) && { dueAt: new Date() }),
    },
    isNewEvidence ? `A detector sees: ${finding.summary}` : undefined,
  );
}

/** A card shows nothing that its agent's own tools could not read. */
async function withEvidence({ post, survey, diagnosis }: Sighting): Promise<Finding> {
  const readsLogs = post.agent.spec.tools.some(
    ({ name, approval }) => LOG_READERS.includes(name) && approval !== 'manual',
  );
  const [finding = diagnosis.finding] = readsLogs ? await addLogs(survey.view, [diagnosis]) : [];
  return finding;
}

const LOGS_AT_ONCE = 16;

/** Opens, updates or reopens one channel's reports. Where sightings overlap, the earlier one explains the later. */
export async function recordSightings(
  core: Core,
  settings: Settings,
  channel: string | null,
  sightings: Sighting[],
  backlog?: Backlog,
): Promise<void> {
  const explainedBy = new Map<string, Post>();
  const distinct = sightings.filter(({ post, survey, diagnosis }) => {
    if (isMuted(settings, diagnosis.finding)) return false;
    if ((explainedBy.get(refKey(diagnosis.finding)) ?? post) !== post) return false;
    for (const key of survey.objectsOf(diagnosis)) explainedBy.set(key, post);
    return true;
  });
  if (distinct.length === 0) return;
  const subjects = distinct.map(({ diagnosis }) => refKey(diagnosis.finding));
  const [known, isIgnored] = await Promise.all([
    reportsOn(core.db, channel, subjects),
    ignoredIn(core.db, channel, subjects),
  ]);
  const reportOf = ({ diagnosis }: Sighting): Report | undefined => known.get(refKey(diagnosis.finding));
  const news = distinct.filter(
    (each) => !isIgnored(each.diagnosis.finding) && isNews(reportOf(each), each.diagnosis.finding),
  );
  const summarised = news.filter((each) => each.backlog && reportOf(each)?.state !== 'open');
  const summary = backlog?.summaryFor(summarised.map(({ diagnosis }) => diagnosis.finding));

  for (let start = 0; start < news.length; start += LOGS_AT_ONCE) {
    const some = news.slice(start, start + LOGS_AT_ONCE);
    const read = await Promise.all(some.map(async (each) => ({ each, finding: await withEvidence(each) })));
    await withLedger(core, async (ledger) => {
      for (const { each, finding } of read)
        await record(ledger, settings, each, finding, each.backlog ? summary : undefined);
    });
  }
}
