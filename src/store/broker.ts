import { type BackendFactory, createPostgresBackend, type IQueueBackend } from 'bullmq';
import type { Engine } from './engine.ts';

/** Where BullMQ keeps its jobs. */
export interface Broker {
  backend: BackendFactory<IQueueBackend, unknown>;
  producer: { connection: unknown; prefix?: string };
  consumer: { connection: unknown; prefix?: string };
  /** On Postgres, BullMQ makes two jobs of one id if both are added at the same moment. */
  oneAtATime: Engine['oneAtATime'];
  close(): void;
}

export function postgresBroker({ queuePool, oneAtATime }: Engine): Broker {
  return {
    backend: createPostgresBackend as Broker['backend'],
    producer: { connection: queuePool },
    consumer: { connection: queuePool },
    oneAtATime,
    // The pool is the engine's to close.
    close: (): void => {},
  };
}
