import { Hono } from 'hono';
import { expect, it } from 'vitest';
import { createLogger } from '../../../src/domain/log.ts';
import { readBodyText } from '../../../src/http/body.ts';
import { answerError } from '../../../src/http/errors.ts';

it('logs no fault when a sender hangs up in mid-body', async () => {
  const logs: string[] = [];
  const log = createLogger('info', { write: (line) => void logs.push(line) });
  const routes = new Hono()
    .onError((error, c) => answerError(log, error, c))
    .post('/', async (c) => c.text(await readBodyText(c)));
  const body = new ReadableStream({ pull: (stream) => stream.error(new Error('aborted')) });
  const { status } = await routes.request('/', { method: 'POST', body, duplex: 'half' });
  expect([status, logs]).toEqual([400, []]);
});
