import { eq, inArray } from 'drizzle-orm';
import type { Core } from '../agents/core.ts';
import { enqueue } from '../store/enqueue.ts';
import { type Observation, type Observed, observations } from '../store/schema.ts';

/** The lane is also the id of the `observe` job that handles it. */
export async function observe(core: Core, lane: string, payload: Observed): Promise<void> {
  await core.db.insert(observations).values({ lane, payload });
  await enqueue(core, 'observe', lane);
}

export function waitingIn({ db }: Core, lane: string, limit: number): Promise<Observation[]> {
  return db.select().from(observations).where(eq(observations.lane, lane)).orderBy(observations.id).limit(limit);
}

export async function forget({ db }: Core, handled: Observation[]): Promise<void> {
  const ids = handled.map(({ id }) => id);
  await db.delete(observations).where(inArray(observations.id, ids));
}
