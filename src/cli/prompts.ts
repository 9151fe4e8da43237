import { createInterface } from 'node:readline';
import { Writable } from 'node:stream';
import { Refusal } from '../domain/errors.ts';

export interface Prompts {
  ask(question: string, options: { secret?: boolean }): Promise<string>;
  close(): void;
}

/** Questions on a terminal, or one answer a line from a pipe. */
export function openPrompts(): Prompts {
  const terminal = !!process.stdin.isTTY;
  let muted = false;
  const output = new Writable({
    write(chunk, _encoding, done): void {
      if (!muted) process.stdout.write(chunk);
      done();
    },
  });
  const reader = createInterface({ input: process.stdin, output, terminal, historySize: 0, crlfDelay: Infinity });
  // Unlike question(), the iterator keeps the lines that arrive before they are asked for.
  const lines = reader[Symbol.asyncIterator]();
  return {
    async ask(question, { secret = false }): Promise<string> {
      process.stdout.write(question);
      reader.setPrompt(question);
      muted = secret;
      const { value, done } = await lines.next();
      muted = false;
      if (secret || !terminal || done) process.stdout.write('\n');
      if (done) throw new Refusal('invalid', 'The answers ended early, so nothing was written.');
      return value;
    },
    close: () => reader.close(),
  };
}
