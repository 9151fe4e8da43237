import { type BackendFactory, createPostgresBackend, type IQueueBackend, type PgPool } from 'bullmq';

/** Where BullMQ keeps its jobs. */
export interface Broker {
  backend: BackendFactory<IQueueBackend, unknown>;
  producer: { connection: unknown; prefix?: string };
  consumer: { connection: unknown; prefix?: string };
  close(): void;
}

export function postgresBroker(pool: PgPool): Broker {
  return {
    backend: createPostgresBackend as Broker['backend'],
    producer: { connection: pool },
    consumer: { connection: pool },
    // The pool is the engine's to close.
    close: (): void => {},
  };
}
