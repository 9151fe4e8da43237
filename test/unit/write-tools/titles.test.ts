import { expect, it } from 'vitest';
import { maskStates } from '../../../src/tools/kubernetes/write/mask.ts';
import { titleOf, UPDATE } from '../../../src/tools/kubernetes/write/title.ts';

const object = (kind: string, fields: object) => ({ apiVersion: 'v1', kind, metadata: { name: 'web' }, ...fields });
const pods = (...containers: object[]) => ({
  template: { spec: { containers: containers.map((one) => ({ name: 'app', image: 'r.example/shop/web:1', ...one })) } },
});
const workload = (...containers: object[]) => object('Deployment', { spec: pods(...containers) });
const cronJob = (container: object) => object('CronJob', { spec: { jobTemplate: { spec: pods(container) } } });
const custom = (spec: object) => object('Gizmo', { spec });
const settings = (data?: object) => object('ConfigMap', { data });
const env = (name: string, value: string) => ({ env: [{ name, value }] });

it.each([
  ['Set image to web:2', workload({}), workload({ image: 'r.example/shop/web:2' })],
  ['Set image to r.example/other/web:1', cronJob({}), cronJob({ image: 'r.example/other/web:1' })],
  ['Set memory limit to 1Gi', workload({ resources: {} }), workload({ resources: { limits: { memory: '1Gi' } } })],
  ['Set env MODE to fast', workload({}), workload(env('MODE', 'fast'))],
  ['Set env MODE to fast', workload(env('MODE', 'slow')), workload(env('MODE', 'fast'))],
  ['Change env DB_PASSWORD', workload(env('DB_PASSWORD', 'hunter2')), workload(env('DB_PASSWORD', 'hunter3'))],
  ['Add args of proxy', workload({}, { name: 'proxy' }), workload({}, { name: 'proxy', args: ['-v'] })],
  ['Remove container proxy', workload({}, { name: 'proxy' }), workload({})],
  ['Remove key a', settings({ a: '1' }), settings()],
  ['Change key app.conf', settings({ 'app.conf': 'a\nb' }), settings({ 'app.conf': 'a\nc' })],
  ['Set key a to ""', settings({ a: '1' }), settings({ a: '' })],
  [
    'Set storage.size to 2, set suspend to false',
    custom({ storage: { size: 1 } }),
    custom({ storage: { size: 2 }, suspend: false }),
  ],
  ['Remove a, remove b, remove c and 2 more', custom({ a: 1, b: 1, c: 1, d: 1, e: 1 }), custom({})],
  ['Add spec', object('Gizmo', {}), custom({ a: 1 })],
])('titles an edit "%s"', (title, before, after) => {
  expect(titleOf({ verb: 'patch', intent: 'patch', title: UPDATE }, ...maskStates(before, after))).toBe(title);
});
