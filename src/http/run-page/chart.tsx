import type { JSX } from 'preact';
import type { Chart } from '../../domain/events.ts';

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [480, 200, 52, 474, 10, 176];
const COLOURS = 6;
const DAY_SECONDS = 86_400;

const numbers = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 });

function rangeOf(values: number[]): [number, number] {
  return values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);
}

function Plot({ chart }: { chart: Chart }): JSX.Element {
  // JSON has null where the value was NaN or infinite.
  const lines = chart.series.map(({ points }) => points.filter((point) => point.every(Number.isFinite)));
  const all = lines.flat();
  if (all.length === 0) return <p class="quiet">No data.</p>;
  const [start, end] = rangeOf(all.map(([time]) => time));
  const [low, highest] = rangeOf([0, ...all.map(([, value]) => value)]);
  const span = highest - low || 1;
  const x = (time: number): number => LEFT + ((time - start) / (end - start || 1)) * (RIGHT - LEFT);
  const y = (value: number): number => BOTTOM - ((value - low) / span) * (BOTTOM - TOP);
  const clock = (time: number): string =>
    new Date(time * 1000).toLocaleString(undefined, {
      dateStyle: end - start >= DAY_SECONDS ? 'short' : undefined,
      timeStyle: 'short',
    });
  // The closing segment of no length makes a lone point visible.
  const pathOf = (points: [number, number][]): string =>
    points.length > 0
      ? `M${points.map(([time, value]) => `${x(time).toFixed(1)},${y(value).toFixed(1)}`).join('L')}h0`
      : '';
  return (
    <svg viewBox={`0 0 ${WIDTH} ${HEIGHT}`} role="img" aria-label={chart.title}>
      {[low, low + span / 2, low + span].map((value) => (
        <g key={value}>
          <line x1={LEFT} x2={RIGHT} y1={y(value)} y2={y(value)} />
          <text x={LEFT - 6} y={y(value) + 4} text-anchor="end">
            {numbers.format(value)}
          </text>
        </g>
      ))}
      <text x={LEFT} y={HEIGHT - 6}>
        {clock(start)}
      </text>
      <text x={RIGHT} y={HEIGHT - 6} text-anchor="end">
        {clock(end)}
      </text>
      {lines.map((points, index) => (
        <path key={index} class={`series-${index % COLOURS}`} d={pathOf(points)} />
      ))}
    </svg>
  );
}

export function ChartFigure({ chart }: { chart: Chart }): JSX.Element {
  return (
    <figure class="chart">
      <figcaption>{chart.title}</figcaption>
      <Plot chart={chart} />
      <ul>
        {chart.series.map(({ label }, index) => (
          <li key={index}>
            <span class={`series-${index % COLOURS}`}>●</span> {label}
          </li>
        ))}
      </ul>
    </figure>
  );
}
