import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

const root = dirname(createRequire(import.meta.url).resolve('countersign/package.json'));

/** A file shipped with the package, whether this code runs from src/ or from the bundle. */
export function packagePath(...parts: string[]): string {
  return join(root, ...parts);
}
