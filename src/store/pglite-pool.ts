import { EventEmitter } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import type { PGlite } from '@electric-sql/pglite';
import type { PgPool, PgPoolClient, PgQueryable, PgQueryResult } from 'bullmq';

/** PGlite in the shape of a node-postgres pool. All clients share one connection, so none may leave a transaction open. */
export function poolOver(pglite: PGlite): PgPool {
  const query: PgQueryable['query'] = async <Row>(
    text: string,
    params?: readonly unknown[],
  ): Promise<PgQueryResult<Row>> => {
    // PGlite answers without leaving the microtask queue, so a busy worker would starve timers and sockets.
    await setImmediate();
    const result = params ? await pglite.query(text, [...params]) : (await pglite.exec(text)).at(-1);
    const rows = (result?.rows ?? []) as Row[];
    return { rows, rowCount: result?.affectedRows || rows.length };
  };

  const connect = async (): Promise<PgPoolClient> => {
    const client = new EventEmitter();
    const release = pglite.onNotification((channel, payload) => client.emit('notification', { channel, payload }));
    return Object.assign(client, { query, release });
  };

  // Every queue and worker adds an error listener.
  return Object.assign(new EventEmitter().setMaxListeners(0), { query, connect, end: () => pglite.close() });
}
