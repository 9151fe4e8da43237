import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';

const TSX = pathToFileURL(createRequire(import.meta.url).resolve('tsx')).href;

interface Options {
  env?: Record<string, string>;
  input?: string;
}

/** An empty folder in which to run the real CLI, with no setting but those given. */
export function cliFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'countersign-cli-'));
  const launch = (args: string[], { env, input = '' }: Options = {}) => {
    const child = spawn(process.execPath, ['--import', TSX, resolve('src/cli/main.ts'), ...args], {
      cwd: folder,
      env: { PATH: process.env.PATH, HOME: folder, ...env },
    });
    const output = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr'] as const) {
      child[name].setEncoding('utf8').on('data', (text) => {
        output[name] += text;
      });
    }
    child.stdin.end(input);
    return { child, output, ended: once(child, 'close').then(([code]) => ({ code, ...output })) };
  };
  return {
    launch,
    run: (args: string[], options?: Options) => launch(args, options).ended,
    path: (name: string) => join(folder, name),
    [Symbol.dispose]: () => rmSync(folder, { recursive: true, force: true }),
  };
}
