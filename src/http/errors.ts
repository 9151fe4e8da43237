import type { Context } from 'hono';
import { z } from 'zod';
import { type FieldProblem, Refusal } from '../domain/errors.ts';
import type { Logger } from '../domain/log.ts';
import { redact } from '../domain/redact.ts';
import { clip } from '../domain/text.ts';
import { TooLarge } from './body.ts';

const STATUS = {
  invalid: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  conflict: 409,
  too_large: 413,
  internal: 500,
} as const;
type ErrorCode = keyof typeof STATUS;

const MAX_MESSAGE_CHARS = 4000;

/** Postgres refuses a NUL in text or JSON, and half a surrogate pair in JSON. */
const UNSTORABLE_TEXT = ['22021', '22P05', '22P02'];

export const errorSchema = z
  .object({
    error: z.object({
      code: z.enum(Object.keys(STATUS) as ErrorCode[]),
      message: z.string(),
      problems: z.array(z.object({ path: z.string(), message: z.string() })),
    }),
  })
  .meta({ id: 'Error' });
export type ErrorBody = z.infer<typeof errorSchema>;

export function fail(c: Context, code: ErrorCode, message: string, problems: FieldProblem[] = []): Response {
  const shown = (text: string): string => clip(redact(text), MAX_MESSAGE_CHARS);
  const error = {
    code,
    message: shown(message),
    problems: problems.map(({ path, message }) => ({ path, message: shown(message) })),
  };
  return c.json({ error } satisfies ErrorBody, STATUS[code]);
}

export function answerError(log: Logger, error: Error, c: Context): Response {
  if (error instanceof TooLarge) return fail(c, 'too_large', error.message);
  if (error instanceof Refusal) return fail(c, error.code, error.message, error.problems);
  if (UNSTORABLE_TEXT.includes((error.cause as { code?: string } | undefined)?.code ?? '')) {
    return fail(c, 'invalid', 'The request holds a NUL or a broken Unicode character. Remove it.');
  }
  log.error({ err: error, method: c.req.method, path: c.req.path }, 'A request failed');
  return fail(c, 'internal', "The request failed. Countersign's log has the cause; try again.");
}
