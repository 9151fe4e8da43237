const MAX_MESSAGE_BYTES = 10 * 1024 * 1024;

export type Fetch = (url: string | URL, init?: RequestInit) => Promise<Response>;

function endsAnEvent(chunk: Uint8Array): boolean {
  const bytes = Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length);
  return bytes.includes('\n\n') || bytes.includes('\r\n\r\n');
}

/** Sends `headers` to the server's origin alone, and stops reading a message that would fill the memory. */
export function boundedFetch(
  origin: string,
  headers: Record<string, string>,
  onOverflow: (why: string) => void,
): Fetch {
  return async (url, init) => {
    const sent = new Headers(init?.headers);
    if (new URL(url).origin === origin) for (const [name, value] of Object.entries(headers)) sent.set(name, value);
    const response = await fetch(url, { ...init, headers: sent, redirect: 'manual' });
    if (!response.body) return response;

    const isStream = /^text\/event-stream/i.test(response.headers.get('content-type') ?? '');
    let size = 0;
    const meter = new TransformStream<Uint8Array, Uint8Array>({
      transform(chunk, controller): void {
        size = isStream && endsAnEvent(chunk) ? 0 : size + chunk.length;
        if (size > MAX_MESSAGE_BYTES) {
          const why = 'The answer was larger than 10 MiB';
          onOverflow(why);
          throw new Error(why);
        }
        controller.enqueue(chunk);
      },
    });
    return new Response(response.body.pipeThrough(meter), response);
  };
}
