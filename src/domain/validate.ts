import type { z } from 'zod';
import { type FieldProblem, Refusal } from './errors.ts';

const MAX_PROBLEMS = 100;

/** Only the first problems are kept: nobody reads more, and finding the line of each takes time. */
export function invalid(all: FieldProblem[]): Refusal {
  const problems = all.slice(0, MAX_PROBLEMS);
  const lines = problems.map(({ path, message }) => (path ? `${path}: ${message}` : message));
  return new Refusal('invalid', lines.join('\n'), problems);
}

const TYPE_WORDS: Record<string, string> = {
  string: 'text',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'fields with their values',
};
const SIZE_UNITS: Record<string, string> = { string: ' characters', array: ' entries' };

/** For schemas that bring no message of their own. */
function inWords(issue: z.core.$ZodRawIssue): string | undefined {
  switch (issue.code) {
    case 'invalid_type':
      // In YAML, `channel: #ops` is a comment.
      if (issue.input === null && issue.expected === 'string') return 'Give text, in quotes if it starts with #';
      return issue.input === undefined ? 'Required' : `Give ${TYPE_WORDS[issue.expected] ?? issue.expected}`;
    case 'invalid_value':
      return `Give ${issue.values.length > 1 ? 'one of ' : ''}${issue.values.join(', ')}`;
    case 'too_big':
      return `Give ${issue.inclusive ? 'at most' : 'less than'} ${issue.maximum}${SIZE_UNITS[issue.origin] ?? ''}`;
    case 'too_small':
      if (SIZE_UNITS[issue.origin] && issue.minimum === 1) return 'Cannot be empty';
      return `Give ${issue.inclusive ? 'at least' : 'more than'} ${issue.minimum}${SIZE_UNITS[issue.origin] ?? ''}`;
    default:
      return undefined;
  }
}

/** Parses `value`, or refuses with every problem at once. */
export function validate<T>(schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value, { error: inWords });
  if (result.success) return result.data;
  throw invalid(
    result.error.issues.flatMap((issue) =>
      issue.code === 'unrecognized_keys'
        ? issue.keys.map((key) => ({ path: [...issue.path, key].join('.'), message: 'Unknown field' }))
        : [{ path: issue.path.join('.'), message: issue.message }],
    ),
  );
}
