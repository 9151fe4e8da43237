import type { Context } from 'hono';
import { Refusal } from '../domain/errors.ts';

const MIB = 1_048_576;

export class TooLarge extends Refusal {
  constructor(maxMiB: number) {
    super('invalid', `The body is larger than ${maxMiB} MiB. Split it into smaller parts.`);
  }
}

/** The sender hung up, which anyone can do, so it is no fault to log. */
function cutShort(): never {
  throw new Refusal('invalid', 'The body was cut short. Send it again.');
}

/** Hono's bodyLimit works only where the server replaces the global Request, which this one does not. */
export async function readBodyBytes(c: Context, maxMiB: number): Promise<Buffer> {
  if (Number(c.req.header('content-length')) > maxMiB * MIB) throw new TooLarge(maxMiB);
  const reader = c.req.raw.body?.getReader();
  const next = async (): Promise<Uint8Array | undefined> => (await reader?.read().catch(cutShort))?.value;
  const chunks: Uint8Array[] = [];
  let size = 0;
  for (let chunk = await next(); chunk; chunk = await next()) {
    size += chunk.length;
    if (size > maxMiB * MIB) {
      c.header('Connection', 'close');
      throw new TooLarge(maxMiB);
    }
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

export async function readBodyText(c: Context): Promise<string> {
  const bytes = await readBodyBytes(c, 1);
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new Refusal('invalid', 'The body is not UTF-8 text. Save it as UTF-8.');
  }
}
