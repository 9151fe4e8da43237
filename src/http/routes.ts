import { Hono } from 'hono';
import type { Core } from '../agents/core.ts';

export interface HttpOptions {
  apiToken?: string;
}

/** Everything served on PORT, except Slack's own requests. */
export function httpRoutes(_core: Core, _options: HttpOptions): Hono {
  return new Hono();
}
