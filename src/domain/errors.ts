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
  return error.message.includes(cause) ? error.message : `${error.message}: ${cause}`;
}
