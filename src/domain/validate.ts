import type { z } from 'zod';
import { type FieldProblem, Refusal } from './errors.ts';

export function invalid(problems: FieldProblem[]): Refusal {
  const lines = problems.map(({ path, message }) => (path ? `${path}: ${message}` : message));
  return new Refusal('invalid', lines.join('\n'), problems);
}

/** Parses `value`, or refuses with every problem at once. */
export function validate<T>(schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value, {
    error: (issue) => (issue.code === 'invalid_type' && issue.input === undefined ? 'Required' : undefined),
  });
  if (result.success) return result.data;
  throw invalid(
    result.error.issues.flatMap((issue) =>
      issue.code === 'unrecognized_keys'
        ? issue.keys.map((key) => ({ path: [...issue.path, key].join('.'), message: 'Unknown field' }))
        : [{ path: issue.path.join('.'), message: issue.message }],
    ),
  );
}
