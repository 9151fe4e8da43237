import type { Context } from 'hono';
import { Refusal } from '../domain/errors.ts';

const MAX_BODY_BYTES = 1_048_576;

export class TooLarge extends Refusal {
  constructor() {
    super('invalid', 'The body is larger than 1 MiB. Split it into smaller parts.');
  }
}

/** Hono's bodyLimit works only where the server replaces the global Request, which this one does not. */
export async function readBodyText(c: Context): Promise<string> {
  if (Number(c.req.header('content-length')) > MAX_BODY_BYTES) throw new TooLarge();
  const reader = c.req.raw.body?.getReader();
  const chunks: Uint8Array[] = [];
  let size = 0;
  for (let chunk = await reader?.read(); chunk?.value; chunk = await reader?.read()) {
    size += chunk.value.length;
    if (size > MAX_BODY_BYTES) {
      c.header('Connection', 'close');
      throw new TooLarge();
    }
    chunks.push(chunk.value);
  }
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(Buffer.concat(chunks));
  } catch {
    throw new Refusal('invalid', 'The body is not UTF-8 text. Save it as UTF-8.');
  }
}
