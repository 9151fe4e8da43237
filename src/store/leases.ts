import { setTimeout as sleep } from 'node:timers/promises';
import { and, eq, gt, inArray, lte, type SQL, sql } from 'drizzle-orm';
import type { Logger } from '../domain/log.ts';
import type { Database, Lease, Leases } from './contract.ts';
import { outageLogger } from './outage.ts';
import { leases } from './tables/leases.ts';

/** Unlike now(), this moves on inside a transaction. */
const NOW = sql`clock_timestamp()`;

type Work = (lease: Lease) => Promise<void>;

export function createLeases(db: Database, ttlMs: number, log: Logger): Leases & { close(): Promise<void> } {
  const report = outageLogger(log, 'Could not update a lease');
  const expiresAt = sql`${NOW} + make_interval(secs => ${ttlMs / 1000})`;
  const closing = new AbortController();
  const releases = new Set<() => Promise<void>>();

  async function acquire(name: string): Promise<number | undefined> {
    // Skips a row that `assertHeld` pinned in an open transaction.
    const expired = db
      .select({ name: leases.name })
      .from(leases)
      .where(and(eq(leases.name, name), lte(leases.expiresAt, NOW)))
      .for('update', { skipLocked: true });
    const [taken] = await db
      .update(leases)
      .set({ fence: sql`${leases.fence} + 1`, expiresAt })
      .where(inArray(leases.name, expired))
      .returning();
    if (taken) return taken.fence;
    const [created] = await db.insert(leases).values({ name, fence: 1, expiresAt }).onConflictDoNothing().returning();
    return created?.fence;
  }

  async function hold(name: string, work: Work, stop?: AbortSignal): Promise<boolean> {
    const fence = await acquire(name);
    if (fence === undefined) return false;
    const stillOurs = and(eq(leases.name, name), eq(leases.fence, fence), gt(leases.expiresAt, NOW)) as SQL;
    const ended = new AbortController();
    const lost = new Error(`The lease on ${name} is no longer held.`);
    const end = (): void => ended.abort(lost);

    // Cut off from the database, a holder cannot learn that it was replaced, so it gives up by its own clock.
    const deadline = setTimeout(end, ttlMs);
    const renewal = setInterval(() => {
      db.update(leases)
        .set({ expiresAt })
        .where(stillOurs)
        .returning()
        .then((rows) => (rows.length > 0 ? deadline.refresh() : end()), report);
    }, ttlMs / 3);

    const release = async (): Promise<void> => {
      if (!releases.delete(release)) return;
      clearTimeout(deadline);
      clearInterval(renewal);
      stop?.removeEventListener('abort', end);
      end();
      await db
        .update(leases)
        .set({ expiresAt: new Date(0) })
        .where(stillOurs)
        .catch(report);
    };
    releases.add(release);
    stop?.addEventListener('abort', end);

    async function assertHeld(handle: Database): Promise<void> {
      // This lock keeps out a takeover, yet lets renewals through.
      const rows = await handle.select().from(leases).where(stillOurs).for('key share');
      if (rows.length > 0) return;
      end();
      throw lost;
    }

    try {
      if (stop?.aborted || closing.signal.aborted) return false;
      await work({ signal: ended.signal, assertHeld });
      return true;
    } finally {
      await release();
    }
  }

  return {
    withLease: (name, work) => hold(name, work),

    async lead(name, stop, work): Promise<void> {
      const signal = AbortSignal.any([stop, closing.signal]);
      const reportFailure = outageLogger(log, `Work under the lease on ${name} failed; trying again`);
      while (!signal.aborted) {
        await hold(name, work, stop).catch((error) => signal.aborted || reportFailure(error));
        await sleep(Math.min(1000, ttlMs / 3), undefined, { signal }).catch(() => {});
      }
    },

    async close(): Promise<void> {
      closing.abort();
      await Promise.all([...releases].map((release) => release()));
    },
  };
}
