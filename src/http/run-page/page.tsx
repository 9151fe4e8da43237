import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { RunEvent } from '../../domain/events.ts';
import { formatDuration, plural } from '../../domain/text.ts';
import { foldEvents, type Timeline } from '../../domain/timeline.ts';
import { followRun } from '../follow-run.ts';
import { ChartFigure } from './chart.tsx';
import { LINK_CLOSED, type PageFacts } from './facts.ts';
import { Markdown } from './markdown.tsx';
import { ProposalCard } from './proposal.tsx';
import { Steps } from './steps.tsx';

const STATES = {
  connecting: 'Connecting…',
  live: 'Live',
  lost: 'Connection lost, reconnecting…',
  closed: 'Link expired',
  completed: 'Completed',
  partial: 'Cut short',
  stopped: 'Stopped',
  failed: 'Failed',
};
type Connection = 'connecting' | 'live' | 'lost' | 'closed';

function useRun(): { timeline: Timeline; connection: Connection } {
  const [events] = useState<RunEvent[]>([]);
  const [, setCount] = useState(0);
  const [connection, setConnection] = useState<Connection>('connecting');
  useEffect(() => {
    void followRun({
      url: `${location.pathname}/stream${location.search}`,
      onEvent: (event) => setCount(events.push(event)),
      onConnection: setConnection,
    }).then((refusal) => refusal && setConnection('closed'));
  }, [events]);
  return { timeline: foldEvents(events), connection };
}

function Answer({ timeline: { answer, end } }: { timeline: Timeline }): JSX.Element {
  const done = end?.type === 'done' ? end.payload : undefined;
  return (
    <section class="answer" aria-label="Answer" aria-busy={!end}>
      <h2>Answer{done?.made_by === 'rules' && <span class="tag">made by rules, with no model</span>}</h2>
      {answer && <Markdown text={answer} />}
      {!answer && !end && <p class="quiet">Nothing yet.</p>}
      {!answer && done && <p class="quiet">The run ended without an answer.</p>}
      {end?.type === 'error' && <p class="callout bad">{end.payload.message}</p>}
    </section>
  );
}

export function RunPage({ facts: { name, run, proposals } }: { facts: PageFacts }): JSX.Element {
  const { timeline, connection } = useRun();
  const { end, charts, reports } = timeline;
  const done = end?.type === 'done' ? end.payload : undefined;
  const state = end ? (done?.status ?? 'failed') : connection;
  const about = [
    `cluster ${run.cluster_id}`,
    new Date(run.created_at).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'long' }),
    ...(done ? [formatDuration(done.duration_ms), plural(done.tokens, 'token')] : []),
    run.run_id,
  ];
  return (
    <>
      <header>
        <h1>{name}</h1>
        <p class={`state ${state}`} role="status">
          {STATES[state]}
        </p>
      </header>
      <main class="run">
        <div class="question">
          <p class="quiet">{about.join(' · ')}</p>
          <blockquote>{run.prompt}</blockquote>
          {state === 'closed' && <p class="callout bad">{LINK_CLOSED}</p>}
        </div>
        <div class="result">
          <Answer timeline={timeline} />
          {charts.map((chart, index) => (
            <ChartFigure key={index} chart={chart} />
          ))}
          {reports.length > 0 && (
            <section aria-label="Reports filed">
              <h2>Reports filed</h2>
              <ul>
                {reports.map(({ id, title }) => (
                  <li key={id}>
                    {title} <span class="quiet">{id}</span>
                  </li>
                ))}
              </ul>
            </section>
          )}
        </div>
        {timeline.proposals.length > 0 && (
          <section class="proposals" aria-label="Proposals">
            <h2>
              Proposals <span class="tag">decided in Slack, or with the CLI</span>
            </h2>
            {timeline.proposals.map((event) => (
              <ProposalCard key={event.id} event={event} stored={proposals.find(({ id }) => id === event.id)} />
            ))}
          </section>
        )}
        <Steps entries={timeline.entries} ended={!!end} />
      </main>
    </>
  );
}
