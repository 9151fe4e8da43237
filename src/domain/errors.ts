export type RefusalCode = 'invalid' | 'forbidden' | 'not_found' | 'conflict';

export interface FieldProblem {
  /** Dotted path of the field, such as `scope.namespaces`. */
  path: string;
  message: string;
}

/** An expected "no", never retried. Its message names the cause and the next step, for a person or a model. */
export class Refusal extends Error {
  constructor(
    readonly code: RefusalCode,
    message: string,
    readonly problems: FieldProblem[] = [],
  ) {
    super(message);
  }
}

/** An error's message followed by those of its causes. */
export function describeError(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const cause = error.cause === undefined ? '' : describeError(error.cause);
  // The message of a failed query quotes the statement with every value in it.
  if ('query' in error && 'params' in error) return `A database query failed: ${cause}`;
  return error.message.includes(cause) ? error.message : `${error.message}: ${cause}`;
}
