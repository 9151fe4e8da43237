import { and, arrayContained, arrayOverlaps, count, desc, eq, isNull, lte, or, type SQL, sql } from 'drizzle-orm';
import { type Access, requireRole } from '../access/roles.ts';
import { loadSettings } from '../access/settings.ts';
import type { Core } from '../agents/core.ts';
import type { Page, PageQuery } from '../domain/page.ts';
import type { Namespaces } from '../domain/reach.ts';
import type { Database } from '../store/contract.ts';
import { reports, runs } from '../store/schema.ts';
import { requireSight } from './actions.ts';
import { requireReport } from './report.ts';
import { loadDetail, loadViews, type ReportDetail, type ReportView } from './view.ts';

export interface ReportQuery extends PageQuery {
  /** Also those that are solved, ignored or snoozed. */
  all?: boolean;
  agent?: string;
  /** Those that this run filed or looked into. */
  run?: string;
  /** `refKey`s: those that are about one of these objects. */
  objects?: string[];
}

/** Open ones first and the urgent among them, then the newest. */
export async function pageOfReports(
  db: Database,
  where: SQL | undefined,
  { limit, offset = 0 }: PageQuery,
  view: Namespaces = '*',
): Promise<Page<ReportView>> {
  const rank = sql`case when ${reports.state} <> 'open' then 2 when ${reports.severity} = 'critical' then 0 else 1 end`;
  const [[counted], rows] = await Promise.all([
    db.select({ total: count() }).from(reports).where(where),
    db
      .select()
      .from(reports)
      .where(where)
      .orderBy(rank, desc(reports.openedAt), reports.number)
      .limit(limit)
      .offset(offset),
  ]);
  return { total: counted?.total ?? 0, items: await loadViews(db, rows, view) };
}

export async function listReports(core: Core, access: Access, query: ReportQuery): Promise<Page<ReportView>> {
  requireRole(access);
  const { all, cluster, workspace, agent, run, objects } = query;
  const area = workspace && (await loadSettings(core.db)).workspace.get(workspace)?.namespaces;
  if (workspace && !area) return { items: [], total: 0 };
  const isAwake = or(isNull(reports.snoozedUntil), lte(reports.snoozedUntil, new Date()));
  const inThread = sql`${reports.conversationId} in (select ${runs.conversationId} from ${runs} where ${runs.id} = ${run})`;
  const where = and(
    access.view === '*' ? undefined : arrayContained(reports.namespaces, access.view),
    all ? undefined : and(eq(reports.state, 'open'), isAwake),
    cluster ? eq(reports.cluster, cluster) : undefined,
    area ? arrayOverlaps(reports.namespaces, area) : undefined,
    agent ? eq(reports.agent, agent) : undefined,
    run ? or(arrayOverlaps(reports.filedBy, [run]), inThread) : undefined,
    objects ? arrayOverlaps(reports.objects, objects) : undefined,
  );
  return pageOfReports(core.db, where, query, access.view);
}

export async function getReport(core: Core, access: Access, id: string): Promise<ReportDetail> {
  const report = await requireReport(core.db, id);
  requireSight(access, report);
  return loadDetail(core.db, report, access.view);
}
