import type { RepeatStrategy } from 'bullmq';
import type { Schedule } from './contract.ts';
import { nextRun } from './cron.ts';
import { type JobQueue, keyFor } from './jobs.ts';

export const repeatStrategy: RepeatStrategy = (after, { pattern = '', tz = '' }) =>
  nextRun({ cron: pattern, timeZone: tz }, new Date(after)).getTime();

/** A scheduler names its jobs `repeat:<key>:<time>`. */
export function intendedTime(scheduledJobId: string): Date {
  return new Date(Number(scheduledJobId.split(':').at(-1)));
}

export async function reconcileSchedules(queue: JobQueue, schedules: Schedule[]): Promise<void> {
  const wanted = new Map(schedules.map((schedule) => [keyFor('scheduled', schedule.id), schedule]));
  for (const { key } of await queue.getJobSchedulers()) {
    if (!wanted.has(key)) await queue.removeJobScheduler(key);
  }

  // One bad schedule must not keep the others from running.
  const failures: unknown[] = [];
  for (const [key, schedule] of wanted) await register(queue, key, schedule).catch((error) => failures.push(error));
  if (failures.length > 0) throw failures[0];
}

async function register(queue: JobQueue, key: string, schedule: Schedule): Promise<void> {
  // Registering again would discard a run that is due and not yet picked up.
  if (await isIntact(queue, key, schedule)) return;
  try {
    await queue.upsertJobScheduler(
      key,
      { pattern: schedule.cron, tz: schedule.timeZone },
      { name: 'scheduled', data: { id: schedule.id } },
    );
  } catch (error) {
    // Another replica may have registered it at the same moment.
    if (!(await isIntact(queue, key, schedule))) throw error;
  }
}

async function isIntact(queue: JobQueue, key: string, { cron, timeZone }: Schedule): Promise<boolean> {
  const scheduler = await queue.getJobScheduler(key);
  if (scheduler?.pattern !== cron || scheduler.tz !== timeZone) return false;
  return (await queue.getJobState(`repeat:${key}:${scheduler.next}`)) !== 'unknown';
}
