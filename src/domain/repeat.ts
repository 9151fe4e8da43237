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

/**
 * Does one `round` after another until `stop` aborts. A round ends with a pause on `woken`, which aborts once anything
 * subscribed has called `wake` since the round began.
 */
export async function repeatWhenWoken(
  stop: AbortSignal,
  subscribe: (wake: () => void) => (() => void)[],
  round: (woken: AbortSignal, wake: () => void) => Promise<void>,
): Promise<void> {
  let wakeUp = new AbortController();
  const wake = (): void => wakeUp.abort();
  const subscriptions = subscribe(wake);
  stop.addEventListener('abort', wake);
  while (!stop.aborted) {
    wakeUp = new AbortController();
    await round(wakeUp.signal, wake);
  }
  for (const unsubscribe of subscriptions) unsubscribe();
}
