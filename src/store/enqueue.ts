import type { Logger } from '../domain/log.ts';
import type { Queues } from './contract.ts';

/** For a row that is already committed: if the queue is down, the sweeper adds the job later. */
export async function enqueue(
  { queues, log }: { queues: Queues; log: Logger },
  ...job: Parameters<Queues['add']>
): Promise<void> {
  await queues.add(...job).catch((err: unknown) => log.warn({ err, queue: job[0] }, 'Could not queue a job yet'));
}
