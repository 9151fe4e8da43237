import { z } from 'zod';
import { describeError, Refusal } from '../../domain/errors.ts';
import type { Reach } from '../../domain/reach.ts';
import { MASK, redact } from '../../domain/redact.ts';
import type { Settings } from '../../domain/settings.ts';
import { clip } from '../../domain/text.ts';
import type { ToolContext } from '../contract.ts';

const TIMEOUT_SECONDS = 20;
const MAX_RESPONSE_MIB = 8;
const MAX_POINTS = 120;
const MIN_STEP_SECONDS = 15;

export type MetricsContext = Pick<ToolContext, 'signal' | 'env' | 'settings'> & {
  cluster: { name: string; reach: Reach };
};

export interface Series {
  labels: Record<string, string>;
  /** [seconds since the epoch, value], oldest first. Only finite values. */
  points: [number, number][];
}

export interface QueryResult {
  series: Series[];
  /** How many series had no finite value. */
  valueless: number;
  warnings: string[];
}

/** Epoch milliseconds. */
export interface Period {
  start: number;
  end: number;
}

const point = z.tuple([z.number(), z.string()]);
const answerSchema = z.object({
  error: z.string().optional(),
  warnings: z.array(z.string()).default([]),
  data: z
    .object({
      result: z.union([
        point,
        z.array(
          z.object({
            metric: z.record(z.string(), z.string()),
            value: point.optional(),
            values: z.array(point).optional(),
          }),
        ),
      ]),
    })
    .nullish(),
});

/** Why this run cannot use Prometheus, or undefined if it can. */
export function whyNoPrometheus(settings: Settings, cluster: string, reach: Reach): string | undefined {
  if (!settings.cluster.get(cluster)?.prometheusUrl) return `no Prometheus is set for cluster ${cluster}`;
  return reach.labelSelector ? 'Prometheus queries cannot be confined to a label selector' : undefined;
}

async function readBounded({ body }: Response): Promise<string> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body ?? []) {
    size += chunk.length;
    if (size > MAX_RESPONSE_MIB * 2 ** 20) {
      throw new Refusal(
        'invalid',
        `The answer is over ${MAX_RESPONSE_MIB} MiB. Narrow the query, or use sum by or topk.`,
      );
    }
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}

function parseAnswer(text: string): z.infer<typeof answerSchema> | undefined {
  try {
    return answerSchema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

function resultOf(status: number, text: string): QueryResult {
  if (status >= 300 && status < 400) throw new Error('it redirects, which is not followed. Set its final address');
  if (status === 401 || status === 403) throw new Error(`it refused access (HTTP ${status}). Check prometheusTokenEnv`);
  const answer = parseAnswer(text);
  if (answer?.error) throw new Error(answer.error);
  if (!answer?.data) throw new Error(`its answer (HTTP ${status}) is not from a Prometheus API. Check prometheusUrl`);
  const { result } = answer.data;
  const isScalar = (value: typeof result): value is z.infer<typeof point> => typeof value[0] === 'number';
  const all = (isScalar(result) ? [{ metric: {}, value: result, values: undefined }] : result).map(
    ({ metric, value, values }): Series => ({
      labels: metric,
      points: (values ?? (value ? [value] : []))
        .map(([at, amount]): [number, number] => [at, Number(amount)])
        .filter(([, amount]) => Number.isFinite(amount)),
    }),
  );
  const series = all.filter(({ points }) => points.length > 0);
  return { series, valueless: all.length - series.length, warnings: answer.warnings };
}

/** The only way to Prometheus, so that every query is confined to the run's reach. */
async function ask(context: MetricsContext, path: string, query: string, more: object): Promise<QueryResult> {
  const { name, reach } = context.cluster;
  const settings = await context.settings();
  const obstacle = whyNoPrometheus(settings, name, reach);
  if (obstacle) throw new Refusal('not_found', obstacle);
  const { prometheusUrl = '', prometheusTokenEnv } = settings.cluster.get(name) ?? {};
  const url = new URL(prometheusUrl);
  if (url.username || url.password) {
    throw new Refusal(
      'invalid',
      'prometheusUrl holds a login. Remove it, and give a token through prometheusTokenEnv.',
    );
  }
  url.pathname = `${url.pathname.replace(/\/+$/, '')}/api/v1/${path}`;
  const token = prometheusTokenEnv && context.env[prometheusTokenEnv]?.trim();
  if (prometheusTokenEnv && !token) {
    throw new Refusal('invalid', `Set ${prometheusTokenEnv} in Countersign's environment: Prometheus needs it.`);
  }
  const { confine } = await import('./promql.ts');
  const body = new URLSearchParams({
    query: confine(query, reach.namespaces),
    timeout: `${TIMEOUT_SECONDS}s`,
    ...more,
  });
  const deadline = AbortSignal.timeout(TIMEOUT_SECONDS * 1000);
  try {
    const response = await fetch(url, {
      method: 'POST',
      body,
      headers: token ? { authorization: `Bearer ${token}` } : {},
      redirect: 'manual',
      signal: AbortSignal.any([context.signal, deadline]),
    });
    return resultOf(response.status, await readBounded(response));
  } catch (error) {
    if (error instanceof Refusal) throw error;
    const cause = deadline.aborted ? `no answer in ${TIMEOUT_SECONDS}s. Narrow the query` : describeError(error);
    // The cause is not attached, since it may quote the token.
    throw new Error(`Prometheus at ${url.host}: ${clip(redact(token ? cause.replaceAll(token, MASK) : cause), 400)}`);
  }
}

export function queryInstant(context: MetricsContext, query: string, at: number): Promise<QueryResult> {
  return ask(context, 'query', query, { time: at / 1000 });
}

export function queryRange(context: MetricsContext, query: string, period: Period): Promise<QueryResult> {
  const end = Math.floor(period.end / 1000);
  const seconds = (period.end - period.start) / 1000;
  const step = Math.max(MIN_STEP_SECONDS, Math.ceil(seconds / MAX_POINTS));
  // Counted back from the end, so that the last point is the newest.
  return ask(context, 'query_range', query, { start: end - Math.floor(seconds / step) * step, end, step });
}
