import { isDeepStrictEqual } from 'node:util';
import type { ResourceType } from '../../../cluster/contract.ts';
import { isMap, type JsonMap, mergePatchBetween, valueAt } from './fields.ts';

/** The lists that a strategic merge patch edits item by item, and what may identify an item. */
const MERGE_KEYS = new Map([
  ['containers', ['name']],
  ['initContainers', ['name']],
  ['env', ['name']],
  ['volumes', ['name']],
  ['imagePullSecrets', ['name']],
  ['volumeMounts', ['mountPath']],
  ['ports', ['containerPort', 'port']],
]);

/** The patch that turns one state of an object into another, of the best type that its kind takes. */
export function patchBetween(
  type: ResourceType,
  before: unknown,
  after: unknown,
): { patchType: 'strategic' | 'merge'; body: JsonMap } {
  const body = (type.builtIn ? strategicPatch : mergePatchBetween)(before, after) as JsonMap;
  return { patchType: type.builtIn ? 'strategic' : 'merge', body };
}

function strategicPatch(before: unknown, after: unknown, list = ''): unknown {
  if (Array.isArray(before) && Array.isArray(after)) {
    const key = MERGE_KEYS.get(list)?.find((name) => [...before, ...after].every((item) => valueAt(item, [name])));
    return key ? itemPatches(before, after, key) : after;
  }
  if (!isMap(before) || !isMap(after)) return after ?? null;
  return Object.fromEntries(
    Object.keys({ ...before, ...after }).flatMap((key) => {
      const [old, next] = [valueAt(before, [key]), valueAt(after, [key])];
      return isDeepStrictEqual(old, next) ? [] : [[key, strategicPatch(old, next, key)]];
    }),
  );
}

function itemPatches(before: JsonMap[], after: JsonMap[], key: string): JsonMap[] {
  const old = new Map(before.map((item) => [item[key], item]));
  const kept = new Set(after.map((item) => item[key]));
  return [
    ...after
      .filter((item) => !isDeepStrictEqual(old.get(item[key]), item))
      .map((item) => ({ [key]: item[key], ...(strategicPatch(old.get(item[key]), item) as JsonMap) })),
    ...before.filter((item) => !kept.has(item[key])).map((item) => ({ [key]: item[key], $patch: 'delete' })),
  ];
}
