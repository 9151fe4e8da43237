import { createRedisBackend } from 'bullmq';
import { Redis, type RedisOptions } from 'ioredis';
import type { Logger } from '../domain/log.ts';
import type { Broker } from './broker.ts';
import { checkUrl, outageLogger, unreachable } from './outage.ts';

export async function openRedis(url: string, installId: string, log: Logger): Promise<Broker> {
  checkUrl('REDIS_URL', url, ['redis', 'rediss']);
  const report = outageLogger(log, 'Lost a connection to Redis; reconnecting');
  const connection = (options: RedisOptions): Redis =>
    new Redis(url, {
      lazyConnect: true,
      retryStrategy: (attempt) => Math.min(attempt * 100, 1000),
      disconnectTimeout: 200,
      ...options,
    });
  // Whoever adds a job has stored its row already and must not be kept waiting; workers wait out an outage.
  const producer = connection({ enableOfflineQueue: false, maxRetriesPerRequest: 0, commandTimeout: 5000 });
  const consumer = connection({ maxRetriesPerRequest: null });
  const close = (): void => {
    producer.disconnect();
    consumer.disconnect();
  };

  try {
    for (const client of [producer, consumer]) {
      // The error event has the cause; connect() says only that the connection closed.
      await new Promise((ready, failed) => client.once('error', failed).connect().then(ready, failed));
      client.setMaxListeners(0).on('error', report);
    }
  } catch (error) {
    for (const client of [producer, consumer]) client.on('error', () => {});
    close();
    throw unreachable('REDIS_URL', error);
  }

  const prefix = `countersign:${installId}`;
  return {
    backend: createRedisBackend as Broker['backend'],
    producer: { connection: producer, prefix },
    consumer: { connection: consumer, prefix },
    oneAtATime: (_key, script) => script(),
    close,
  };
}
