import { timingSafeEqual } from 'node:crypto';
import type { Core } from '../agents/core.ts';

const HOUR_MS = 3_600_000;
const LINK_HOURS = 24;

function signature(core: Core, runId: string, expires: number): string {
  return core.cipher.sign(`run-page:${runId}:${expires}`);
}

/** Lets whoever holds it read one run for about a day. The same within an hour, so that views stay unchanged. */
export function runPageUrl(core: Core, runId: string): string {
  const expires = (Math.ceil(Date.now() / HOUR_MS) + LINK_HOURS) * HOUR_MS;
  const query = new URLSearchParams({ expires: String(expires), signature: signature(core, runId, expires) });
  return `${core.baseUrl}/runs/${runId}?${query}`;
}

export function opensRun(core: Core, runId: string, expires: number, given: string): boolean {
  const [expected, actual] = [Buffer.from(signature(core, runId, expires)), Buffer.from(given)];
  return expires > Date.now() && expected.length === actual.length && timingSafeEqual(expected, actual);
}
