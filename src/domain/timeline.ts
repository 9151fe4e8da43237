import type { Chart, RunEvent } from './events.ts';

export type TimelineEntry =
  | { kind: 'thinking' | 'text'; step: number; text: string }
  | { kind: 'retry'; reason: string }
  | { kind: 'tool'; id: string; tool: string; input: unknown; durationMs?: number; output?: string; error?: string };

export interface Timeline {
  /** In order. Text that the answer does not repeat is here too. */
  entries: TimelineEntry[];
  /** The final answer, or as much as has arrived of the latest text. */
  answer: string;
  proposals: Extract<RunEvent, { type: 'proposal' }>['payload'][];
  reports: Extract<RunEvent, { type: 'report' }>['payload'][];
  charts: Chart[];
  end?: Extract<RunEvent, { type: 'done' | 'error' }>;
}

/** What a run's events add up to, for every view of it. */
export function foldEvents(events: readonly RunEvent[]): Timeline {
  const timeline: Timeline = { entries: [], answer: '', proposals: [], reports: [], charts: [] };
  for (const event of events) {
    const { entries } = timeline;
    switch (event.type) {
      case 'thinking':
      case 'text': {
        const last = entries.at(-1);
        if (last?.kind === event.type && last.step === event.payload.step) last.text += event.payload.text;
        else entries.push({ kind: event.type, ...event.payload });
        break;
      }
      case 'retry': {
        const { step, reason } = event.payload;
        const kept = entries.filter((entry) => step > 0 && !('step' in entry && entry.step === step));
        timeline.entries = [...kept, { kind: 'retry', reason }];
        break;
      }
      case 'tool_call':
        entries.push({ kind: 'tool', ...event.payload });
        break;
      case 'tool_result':
      case 'tool_error': {
        const { id, duration_ms: durationMs, ...result } = event.payload;
        const call = entries.findLast((entry) => entry.kind === 'tool' && entry.id === id);
        if (call) Object.assign(call, result, { durationMs });
        break;
      }
      case 'proposal':
        timeline.proposals.push(event.payload);
        break;
      case 'report':
        timeline.reports.push(event.payload);
        break;
      case 'chart':
        timeline.charts.push(event.payload);
        break;
      default:
        timeline.end = event;
    }
  }
  const latest = timeline.entries.findLast((entry) => entry.kind === 'text');
  const streamed = latest?.kind === 'text' ? latest.text : '';
  timeline.answer = timeline.end?.type === 'done' ? timeline.end.payload.answer : streamed;
  timeline.entries = timeline.entries.filter(
    (entry) => entry.kind !== 'text' || !timeline.answer.includes(entry.text.trim()),
  );
  return timeline;
}
