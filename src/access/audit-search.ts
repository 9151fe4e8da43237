import { and, asc, count, desc, eq, gt, gte, lte, type SQL, sql } from 'drizzle-orm';
import type { Page } from '../domain/page.ts';
import type { Database } from '../store/contract.ts';
import { audit } from '../store/schema.ts';
import { type Access, requireAdmin } from './roles.ts';

const EXPORT_ROWS = 500;

export type AuditRow = typeof audit.$inferSelect;

export interface AuditQuery {
  /** Words that must all appear, in any field and any letter case. */
  search?: string;
  cluster?: string;
  since?: Date;
  until?: Date;
}

function matching({ search = '', cluster, since, until }: AuditQuery): SQL | undefined {
  const text = sql`lower(concat_ws(' ', ${audit.actor}, ${audit.action}, ${audit.cluster}, ${audit.subject}, ${audit.detail}))`;
  const words = search.toLowerCase().replaceAll('\0', '').split(/\s+/).filter(Boolean).slice(0, 10);
  return and(
    ...words.map((word) => sql`strpos(${text}, ${word}) > 0`),
    cluster ? eq(audit.cluster, cluster) : undefined,
    since && gte(audit.at, since),
    until && lte(audit.at, until),
  );
}

/** Newest first. */
export async function searchAudit(
  db: Database,
  access: Access,
  query: AuditQuery & { limit: number; offset?: number },
): Promise<Page<AuditRow>> {
  requireAdmin(access);
  const where = matching(query);
  const [[counted], items] = await Promise.all([
    db.select({ total: count() }).from(audit).where(where),
    db
      .select()
      .from(audit)
      .where(where)
      .orderBy(desc(audit.id))
      .limit(query.limit)
      .offset(query.offset ?? 0),
  ]);
  return { total: counted?.total ?? 0, items };
}

async function* jsonLines(db: Database, where: SQL | undefined): AsyncIterable<string> {
  for (let after = 0; ; ) {
    const rows = await db
      .select()
      .from(audit)
      .where(and(where, gt(audit.id, after)))
      .orderBy(asc(audit.id))
      .limit(EXPORT_ROWS);
    const last = rows.at(-1);
    if (!last) return;
    yield rows.map((row) => `${JSON.stringify(row)}\n`).join('');
    after = last.id;
  }
}

/** JSON Lines, oldest first, read as they are consumed. */
export function exportAudit(db: Database, access: Access, query: AuditQuery): AsyncIterable<string> {
  requireAdmin(access);
  return jsonLines(db, matching(query));
}
