import fc from 'fast-check';
import { expect, it } from 'vitest';
import { stringify } from 'yaml';
import { MASK } from '../../../src/domain/redact.ts';
import { parseManifest } from '../../../src/tools/helm/manifest.ts';
import { maskChartValues } from '../../../src/tools/helm/mask.ts';

const head = (kind: string, name = 'one') => ({ apiVersion: 'v1', kind, metadata: { name } });

it('reads YAML as Helm does, past empty documents and repeated keys', () => {
  const spec = 'spec:\n  enabled: yes\n  mode: 0644\n  day: 2027-01-02\n  at: 12:30\n  size: 1\n  size: 2\n';
  const [object, ...others] = parseManifest(`---\n# Source: empty.yaml\n---\n${stringify(head('Thing'))}${spec}---\n`);
  expect(object.spec).toEqual({ enabled: true, mode: 420, day: '2027-01-02', at: '12:30', size: 2 });
  expect(others).toEqual([]);
});

it('finds every object, however deep in lists', () => {
  const names = fc.array(fc.tuple(fc.stringMatching(/^[a-z]{1,8}$/), fc.nat(3)), { maxLength: 6 });
  const nest = (object: object, depth: number): object =>
    depth === 0 ? object : { apiVersion: 'v1', kind: 'List', items: [nest(object, depth - 1)] };
  fc.assert(
    fc.property(names, (entries) => {
      const text = entries.map(([name, depth]) => JSON.stringify(nest(head('ConfigMap', name), depth))).join('\n---\n');
      expect(parseManifest(text).map(({ metadata }) => metadata.name)).toEqual(entries.map(([name]) => name));
    }),
    { seed: 5 },
  );
});

it('masks a value that the chart puts into a Secret, whatever it is called', () => {
  fc.assert(
    fc.property(fc.stringMatching(/^[A-Z0-9]{4,20}$/), (value) => {
      const objects = parseManifest(JSON.stringify({ ...head('Secret'), stringData: { dsn: `host=db;x=${value}` } }));
      expect(maskChartValues({ a: { b: [value] }, tier: 'gold' }, objects)).toEqual({ a: { b: [MASK] }, tier: 'gold' });
    }),
    { seed: 5 },
  );
});
