import { describeError, Refusal } from '../domain/errors.ts';
import type { Logger } from '../domain/log.ts';

const REPEAT_AFTER_MS = 30_000;

/** Logs connection errors, which arrive many times a second during an outage, without flooding the log. */
export function outageLogger(log: Logger, message: string): (error: unknown) => void {
  let quietUntil = 0;
  return (error) => {
    if (Date.now() < quietUntil) return;
    quietUntil = Date.now() + REPEAT_AFTER_MS;
    log.warn({ reason: connectionProblem(error) }, message);
  };
}

/** Refuses a malformed address without repeating it, since it may hold a password. */
export function checkUrl(setting: string, url: string, schemes: string[]): void {
  // A Unix socket's address has a user and no host, which the URL standard does not allow.
  if (schemes.some((scheme) => url.startsWith(`${scheme}://`)) && URL.canParse(url.replace('@/', '@localhost/')))
    return;
  throw new Refusal(
    'invalid',
    `${setting} must look like ${schemes[0]}://user:password@host:port, with special characters in the password percent-encoded.`,
  );
}

export function unreachable(setting: string, error: unknown): Refusal {
  return new Refusal(
    'invalid',
    `Cannot connect to the server in ${setting} (${connectionProblem(error)}). Check the address and credentials, and that the server is running.`,
  );
}

function connectionProblem(error: unknown): string {
  // A name with several addresses fails with one error for each, and no message of its own.
  return describeError(error instanceof AggregateError ? error.errors[0] : error);
}
