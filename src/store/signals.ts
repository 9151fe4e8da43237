import { sql } from 'drizzle-orm';
import { z } from 'zod';
import { describeError } from '../domain/errors.ts';
import type { Logger } from '../domain/log.ts';
import type { Signals } from './contract.ts';
import type { Engine } from './engine.ts';

const CHANNEL = 'countersign';
const payloadSchema = z.tuple([z.string(), z.string()]);

export async function openSignals(engine: Engine, log: Logger): Promise<Signals> {
  const topics = new Map<string, Set<(id: string) => void>>();
  const guarded = async (action: () => unknown): Promise<void> => {
    try {
      await action();
    } catch (error) {
      log.error({ reason: describeError(error) }, 'A signal could not be handled');
    }
  };

  await engine.listen(CHANNEL, (payload) =>
    guarded(() => {
      const [topic, id] = payloadSchema.parse(JSON.parse(payload));
      for (const listener of [...(topics.get(topic) ?? [])]) void guarded(() => listener(id));
    }),
  );

  return {
    async send(db, topic, id): Promise<void> {
      await db.execute(sql`select pg_notify(${CHANNEL}, ${JSON.stringify([topic, id])})`);
    },

    on(topic, listener): () => void {
      const listeners = topics.get(topic) ?? new Set();
      topics.set(topic, listeners.add(listener));
      return () => {
        if (listeners.delete(listener) && listeners.size === 0) topics.delete(topic);
      };
    },
  };
}
