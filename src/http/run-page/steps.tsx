import type { JSX } from 'preact';
import { clip, formatDuration } from '../../domain/text.ts';
import type { TimelineEntry } from '../../domain/timeline.ts';
import { Markdown } from './markdown.tsx';

const GIST_CHARS = 200;

function gistOf(input: unknown): string {
  const fields = Object.entries(input ?? {});
  return fields.map(([key, value]) => `${key}=${typeof value === 'string' ? value : JSON.stringify(value)}`).join(' ');
}

function ToolCall({ call, ended }: { call: TimelineEntry & { kind: 'tool' }; ended: boolean }): JSX.Element {
  const { tool, input, output, error, durationMs } = call;
  const failed = error !== undefined;
  const waiting = ended ? 'cut off' : 'running…';
  const time = durationMs === undefined ? waiting : `${failed ? 'failed, ' : ''}${formatDuration(durationMs)}`;
  return (
    <details class={`step tool ${durationMs === undefined ? 'pending' : failed ? 'bad' : 'good'}`}>
      <summary>
        <b>{tool}</b>
        <span class="gist">{clip(gistOf(input), GIST_CHARS)}</span>
        <span class="time">{time}</span>
      </summary>
      <h3>Input</h3>
      <pre>{JSON.stringify(input, null, 2)}</pre>
      {durationMs !== undefined && (
        <>
          <h3>{failed ? 'Error' : 'Output'}</h3>
          <pre>{error ?? output}</pre>
        </>
      )}
    </details>
  );
}

function Step({ entry, ended }: { entry: TimelineEntry; ended: boolean }): JSX.Element {
  if (entry.kind === 'tool') return <ToolCall call={entry} ended={ended} />;
  if (entry.kind === 'retry') return <p class="callout warn">Tried again: {entry.reason}</p>;
  if (entry.kind === 'text') return <Markdown text={entry.text} />;
  return (
    <details class="step thinking">
      <summary>
        <b>Thinking</b>
        <span class="gist">{clip(entry.text, GIST_CHARS)}</span>
      </summary>
      <Markdown text={entry.text} />
    </details>
  );
}

export function Steps({ entries, ended }: { entries: TimelineEntry[]; ended: boolean }): JSX.Element {
  return (
    <section class="steps" aria-label="Steps">
      <h2>Steps</h2>
      {entries.length === 0 && <p class="quiet">{ended ? 'None.' : 'Nothing yet.'}</p>}
      {entries.map((entry, index) => (
        <Step key={index} entry={entry} ended={ended} />
      ))}
    </section>
  );
}
