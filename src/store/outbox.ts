import { sql } from 'drizzle-orm';
import type { Database, Store } from './contract.ts';
import { notices, outbox, type ViewKind } from './schema.ts';

/** Records that something people can see has changed. The signal's topic is the kind. */
export async function touch(store: Store, db: Database, kind: ViewKind, id: string): Promise<void> {
  await db
    .insert(outbox)
    .values({ kind, id })
    .onConflictDoUpdate({ target: [outbox.kind, outbox.id], set: { version: sql`${outbox.version} + 1` } });
  await store.signals.send(db, kind, id);
}

/** Says something once, however often its occasion is reported. */
export async function notify(store: Store, db: Database, notice: typeof notices.$inferInsert): Promise<void> {
  const added = await db.insert(notices).values(notice).onConflictDoNothing().returning({ id: notices.id });
  if (added.length > 0) await touch(store, db, 'notice', notice.id);
}
