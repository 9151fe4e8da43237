import { createParser } from 'eventsource-parser';
import { endsRun, KEEP_ALIVE_MS, type StreamedEvent } from './stream-protocol.ts';

const SILENCE_MS = KEEP_ALIVE_MS * 3;
const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 4000;

export interface Follower {
  url: string;
  headers?: Record<string, string>;
  onEvent(event: StreamedEvent): void;
  /** Called after each attempt to connect. It may throw to give up. */
  onConnection(state: 'live' | 'lost'): void;
}

/**
 * Gives each event of a run once and in order, reconnecting as need be, for the CLI and the run page. Unlike an
 * EventSource it notices a connection that died in silence. Resolves at the run's end, or with the server's refusal.
 */
export async function followRun({ url, headers, onEvent, onConnection }: Follower): Promise<Response | undefined> {
  let [lastId, pause, ended] = ['0', FIRST_PAUSE_MS, false];
  for (;;) {
    const connection = new AbortController();
    let silence = setTimeout(() => connection.abort(), SILENCE_MS);
    const parser = createParser({
      onEvent({ id = lastId, data }): void {
        const event: StreamedEvent = JSON.parse(data);
        [lastId, pause, ended] = [id, FIRST_PAUSE_MS, endsRun(event)];
        onEvent(event);
      },
    });
    try {
      const request = { headers: { ...headers, 'Last-Event-ID': lastId }, signal: connection.signal };
      const response = await fetch(url, request).catch(() => undefined);
      if (response && [400, 401, 403, 404].includes(response.status)) return response;
      const reader = response?.ok ? response.body?.pipeThrough(new TextDecoderStream()).getReader() : undefined;
      if (reader) onConnection('live');
      while (reader && !ended) {
        const { value } = await reader.read().catch(() => ({ value: undefined }));
        if (value === undefined) break;
        clearTimeout(silence);
        silence = setTimeout(() => connection.abort(), SILENCE_MS);
        parser.feed(value);
      }
    } finally {
      clearTimeout(silence);
    }
    connection.abort();
    if (ended) return undefined;
    onConnection('lost');
    await new Promise((resolve) => setTimeout(resolve, pause));
    pause = Math.min(pause * 2, LONGEST_PAUSE_MS);
  }
}
