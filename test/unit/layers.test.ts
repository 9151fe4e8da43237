import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';

const LAYERS = [
  ['cli'],
  ['app.ts', 'config.ts', 'sandbox'],
  ['slack', 'http', 'triggers'],
  ['stages'],
  ['reports'],
  ['runs'],
  ['approvals'],
  ['agents', 'gate'],
  ['tools'],
  ['detect', 'cluster', 'access'],
  ['store'],
  ['domain'],
];

const layerOf = (path: string) => LAYERS.findIndex((names) => names.includes(path.split('/')[0] ?? ''));
const imports = readdirSync('src', { recursive: true, encoding: 'utf8' })
  .filter((file) => /\.tsx?$/.test(file))
  .flatMap((file) =>
    [...readFileSync(join('src', file), 'utf8').matchAll(/(?:from |import\()'(\.[^']+\.tsx?)'/g)].map(
      ([, path = '']) => [file, join(dirname(file), path)],
    ),
  );

it('imports only down the layers', () => {
  expect(imports.length).toBeGreaterThan(100);
  expect(imports.filter(([from, to]) => layerOf(from) < 0 || layerOf(to) < layerOf(from))).toEqual([]);
});

it('keeps the sandbox out of the product', () => {
  expect(imports.filter(([from, to]) => to.startsWith('sandbox/') && !/^(sandbox\/|cli\/demo)/.test(from))).toEqual([]);
});
