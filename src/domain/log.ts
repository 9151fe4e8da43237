import { type DestinationStream, destination, type Logger, pino } from 'pino';
import { redact } from './redact.ts';

export type { Logger };

/** JSON lines, masked as the last step before they are written. */
export function createLogger(level: string, output: DestinationStream = destination(2)): Logger {
  return pino({ level, base: undefined, hooks: { streamWrite: redact } }, output);
}
