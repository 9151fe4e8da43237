import { and, eq, isNotNull, isNull, lt, lte, or, sql } from 'drizzle-orm';
import type { Core } from '../agents/core.ts';
import { hasStatus, IN_FLIGHT } from '../approvals/proposal.ts';
import { SYSTEM } from '../domain/actor.ts';
import { repeat } from '../domain/repeat.ts';
import { inbox, leases, proposals, runs } from '../store/schema.ts';

/** Slack's last retry comes after five minutes; an edit of an old message can come much later. */
const INBOX_MEMORY_MS = 86_400_000;

/** Queues whatever the database says is due, so that a lost job or an emptied Redis loses nothing. */
async function sweep({ db, queues }: Core): Promise<void> {
  const now = new Date();
  const held = sql`exists (select from ${leases} where ${leases.name} = 'conversation:' || ${runs.conversationId} and ${leases.expiresAt} > now())`;
  const batches = (where: ReturnType<typeof or>): Promise<{ id: string }[]> =>
    db.selectDistinct({ id: proposals.runId }).from(proposals).where(where);

  for (const { id } of await db.selectDistinct({ id: inbox.thread }).from(inbox).where(isNotNull(inbox.sealed))) {
    await queues.add('inbox', id);
  }
  for (const { id } of await batches(hasStatus(...IN_FLIGHT))) await queues.add('act', id);
  for (const run of await db
    .selectDistinct({ id: runs.conversationId, asker: runs.asker })
    .from(runs)
    .where(and(isNull(runs.endedAt), sql`not ${held}`))) {
    await queues.add('analyse', run.id, { background: run.asker === SYSTEM.id });
  }
  const lapsed = and(hasStatus('pending'), lte(proposals.expiresAt, now));
  for (const { id } of await batches(or(lapsed, lte(proposals.nextLookAt, now), eq(proposals.news, 'due')))) {
    await queues.add('feedback', id);
  }
  await db.delete(inbox).where(lt(inbox.receivedAt, new Date(Date.now() - INBOX_MEMORY_MS)));
}

export function runSweeper(core: Core, shutdown: AbortSignal): Promise<void> {
  return core.leases.lead('sweeper', shutdown, ({ signal }) =>
    repeat(
      core.timing.sweepMs,
      signal,
      () => sweep(core),
      (err) => core.log.warn({ err }, 'Could not look for due work'),
    ),
  );
}
