import { APIConnectionError, APIError } from '@anthropic-ai/sdk/error';
import { describeError } from '../../domain/errors.ts';
import { redact } from '../../domain/redact.ts';
import { clip, formatDuration } from '../../domain/text.ts';
import type { ModelClient } from './contract.ts';

/** `too_long` and `unbound` (thinking signed for another conversation) are mended by a new history segment. */
type Trouble = 'transient' | 'too_long' | 'unbound' | 'permanent';

/** The model could not be reached or refused the request. It has no `cause`, since that could hold a key. */
export class ModelError extends Error {
  constructor(
    /** What happened, without the advice. */
    readonly summary: string,
    advice: string,
    readonly trouble: Trouble,
    /** How long the service asked us to wait. */
    readonly retryAfterMs?: number,
  ) {
    super(`${summary} ${advice}`);
  }
}

/** An error inside a stream has a type but no status. */
const STATUS_OF_TYPE: Record<string, number> = {
  invalid_request_error: 400,
  validationException: 400,
  authentication_error: 401,
  billing_error: 402,
  permission_error: 403,
  not_found_error: 404,
  request_too_large: 413,
  rate_limit_error: 429,
  throttlingException: 429,
  overloaded_error: 529,
};

/** An error's own words: masked, then shortened to one line. */
export function quote(error: unknown): string {
  const text = (error instanceof APIError && error.apiMessage) || describeError(error);
  return clip(redact(String(text)).replace(/\s+/g, ' '), 300);
}

function retryAfter(headers: Headers | undefined): number | undefined {
  const value = headers?.get('retry-after');
  if (!value) return undefined;
  const ms = Number.isNaN(Number(value)) ? Date.parse(value) - Date.now() : Number(value) * 1000;
  return Number.isNaN(ms) ? undefined : Math.max(0, ms);
}

function explainStatus(error: APIError, client: ModelClient, waitMs?: number): [Trouble, string, string] {
  const status = error.status ?? STATUS_OF_TYPE[error.type ?? ''] ?? 500;
  const said = `${error.errorCode ?? ''} ${error.message}`;
  const later = waitMs ? `Ask again in ${formatDuration(waitMs)}` : 'Ask again in a few minutes';
  if (status === 402 || (status < 500 && /spend.limit|credit balance|usage limits/i.test(said))) {
    return [
      'permanent',
      'has no credit left for this account',
      'Raise the spend limit or add credit with the provider',
    ];
  }
  if (status === 401 || status === 403) return ['permanent', 'refused access', `Check ${client.credentials}`];
  if (status === 404) {
    return ['permanent', `does not know ${client.modelId}`, "Check the model's id, base URL and region"];
  }
  if (status === 429) return ['transient', 'is limiting requests', `${later}, or have the rate limit raised`];
  if (status === 408 || status === 409 || status >= 500) return ['transient', 'is overloaded or failing', later];
  if (status === 413 || /(prompt|input) is too long|context (window|length|limit)/i.test(said)) {
    return ['too_long', 'found the request too long', 'Ask a shorter question, or give the agent fewer tools'];
  }
  if (/bound to a different|invalid .?signature/i.test(said)) {
    return ['unbound', "refused this conversation's history", 'Start a new thread'];
  }
  const mend = /thinking/i.test(said)
    ? 'Turn thinking off for this model'
    : "Check the model's and the agent's settings";
  return ['permanent', 'refused the request', mend];
}

function explain(error: unknown, client: ModelClient, waitMs?: number): [Trouble, string, string] {
  if (error instanceof APIConnectionError) {
    const mend = /credentials/.test(error.message) ? client.credentials : 'the network and the base URL';
    return ['transient', 'could not be reached', `Check ${mend}`];
  }
  if (error instanceof APIError && (error.status || error.error)) return explainStatus(error, client, waitMs);
  return ['transient', 'sent no complete reply', 'Ask again; if it keeps happening, check the base URL and any proxy'];
}

export function toModelError(error: unknown, client: ModelClient): ModelError {
  const waitMs = error instanceof APIError ? retryAfter(error.headers) : undefined;
  const [trouble, what, mend] = explain(error, client, waitMs);
  const summary = `The model service at ${new URL(client.baseURL).host} ${what} (${quote(error)}).`;
  return new ModelError(summary, `${mend}.`, trouble, waitMs);
}
