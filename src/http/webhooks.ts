import { type Context, Hono } from 'hono';
import { z } from 'zod';
import type { Core } from '../agents/core.ts';
import { Refusal } from '../domain/errors.ts';
import { clusterNameSchema, namespaceSchema } from '../domain/names.ts';
import { validate } from '../domain/validate.ts';
import { outageLogger } from '../store/outage.ts';
import { acceptSignal } from '../triggers/signals.ts';
import { SOURCES, secretSetting } from '../triggers/webhooks/index.ts';
import { parsePayload } from '../triggers/webhooks/payload.ts';
import { answerError, fail } from './errors.ts';

/** Room for a group of several thousand alerts. */
const MAX_BODY_MIB = 4;
const MAX_BODY_BYTES = MAX_BODY_MIB * 1_048_576;

const placeSchema = z.object({ cluster: clusterNameSchema.optional(), namespace: namespaceSchema.optional() });

/** The bytes that a signature covers. Undefined past the limit. */
async function readRawBody({ req }: Context): Promise<Buffer | undefined> {
  if (Number(req.header('content-length')) > MAX_BODY_BYTES) return undefined;
  const reader = req.raw.body?.getReader();
  const chunks: Uint8Array[] = [];
  let size = 0;
  for (let chunk = await reader?.read(); chunk?.value; chunk = await reader?.read()) {
    size += chunk.value.length;
    if (size > MAX_BODY_BYTES) return undefined;
    chunks.push(chunk.value);
  }
  return Buffer.concat(chunks);
}

/** Only a 5xx makes senders try again, and PagerDuty stops sending after three 4xx in a row. */
export function webhookRoutes(core: Core): Hono {
  const reportOutage = outageLogger(core.log, 'Could not store a webhook');
  // Anyone can cause this one, so it must not flood the log either.
  const reportStranger = outageLogger(core.log, 'Refused a webhook that did not prove its sender');

  return new Hono()
    .onError((error, c) => {
      const response = answerError(core.log, error, c);
      if (response.status === 400) core.log.warn({ path: c.req.path }, 'Refused a webhook that could not be read');
      return response;
    })
    .on('POST', ['/:source', '/:source/'], async (c) => {
      const name = c.req.param('source')?.toLowerCase() ?? '';
      const source = SOURCES.get(name);
      if (!source) throw new Refusal('not_found', `There is no such webhook. Use: ${[...SOURCES.keys()].join(', ')}.`);
      const secret = core.env[secretSetting(name)];
      if (!secret) throw new Refusal('not_found', `This webhook is closed. Set ${secretSetting(name)} to open it.`);

      const body = await readRawBody(c);
      if (!body) {
        c.header('Connection', 'close');
        return fail(c, 'too_large', `The body is larger than ${MAX_BODY_MIB} MiB. Send fewer alerts at once.`);
      }
      const { headers } = c.req.raw;
      if (!source.isAuthentic({ headers, body }, secret)) {
        reportStranger(`It did not match ${secretSetting(name)}`);
        return fail(c, 'unauthorized', `Send ${source.expects}.`);
      }

      const signal = source.read(parsePayload(body), validate(placeSchema, c.req.query()), headers);
      if (!signal) return c.json({ status: 'ignored' });
      try {
        await acceptSignal(core, signal);
        return c.json({ status: 'accepted' }, 202);
      } catch (error) {
        // The error of a failed query quotes its parameters; its cause does not.
        reportOutage((error as Error).cause ?? error);
        const message = 'The database could not store it. Send it again.';
        return c.json({ error: { code: 'unavailable', message, problems: [] } }, 503, { 'Retry-After': '5' });
      }
    });
}
