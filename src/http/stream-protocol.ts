import type { RunEvent } from '../domain/events.ts';

/** The data of one server-sent event. Its id is the event's number in the run. */
export type StreamedEvent = RunEvent & { run_id: string };

/** A stream is never silent for much longer than this. */
export const KEEP_ALIVE_MS = 10_000;

export function endsRun({ type }: RunEvent): boolean {
  return type === 'done' || type === 'error';
}
