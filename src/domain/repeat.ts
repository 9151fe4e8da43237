import { setTimeout } from 'node:timers/promises';

/** Waits, but no longer than until `stop` aborts. */
export function pause(ms: number, stop: AbortSignal): Promise<void> {
  return setTimeout(ms, undefined, { signal: stop }).catch(() => undefined);
}

/** Does `work` now and after each pause, until `stop` aborts. A failure is reported and the next round goes ahead. */
export async function repeat(
  everyMs: number,
  stop: AbortSignal,
  work: () => Promise<void>,
  onError: (error: unknown) => void,
): Promise<void> {
  while (!stop.aborted) {
    await work().catch(onError);
    await pause(everyMs, stop);
  }
}
