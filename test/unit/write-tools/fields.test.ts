import { applyPatch } from 'diff';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { combineChanges } from '../../../src/tools/kubernetes/write/combine.ts';
import {
  applyChanges,
  diffFields,
  holds,
  leavesOf,
  mergePatchBetween,
} from '../../../src/tools/kubernetes/write/fields.ts';
import { maskStates } from '../../../src/tools/kubernetes/write/mask.ts';
import { briefEdit, unifiedDiff } from '../../../src/tools/kubernetes/write/render.ts';

const plain = <T>(value: T): T => JSON.parse(JSON.stringify(value));
const name = fc.constantFrom('a', 'b', 'c', 'd');
const { map } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(0, 1, true, '', 'x', 'x\n', 'x\ny', '- x\n\n'),
    fc.array(name),
    tie('items'),
    tie('map'),
  ),
  map: fc.dictionary(fc.constantFrom('p', 'q', 'a.b/c', 'constructor', '__proto__'), tie('value'), { maxKeys: 3 }),
  items: fc.uniqueArray(fc.record({ name, value: tie('value') }), { selector: (item) => item.name, maxLength: 4 }),
}));
const tree = map.map(plain);
const object = tree.map((spec) => ({ apiVersion: 'v1', kind: 'Thing', metadata: { name: 'x' }, spec }));
const check = <T extends unknown[]>(property: fc.IProperty<T>) => fc.assert(property, { seed: 7, numRuns: 300 });
const outcome = (before: unknown, after: unknown) => ({
  patch: { intent: 'patch', patchType: 'merge', body: mergePatchBetween(before, after) } as const,
  after,
});
const expectSame = (actual: unknown, expected: unknown) => expect(diffFields(actual, expected)).toEqual([]);

describe('field changes', () => {
  it('lead from one state to the other and back, order of lists included', () => {
    check(
      fc.property(tree, tree, (before, after) => {
        const changed = applyChanges(before, plain(diffFields(before, after)));
        expect(changed).toEqual(after);
        expect(applyChanges(changed, plain(diffFields(after, before)))).toEqual(before);
      }),
    );
  });

  it('hold after they are made, and not before', () => {
    check(
      fc.property(tree, tree, (before, after) => {
        for (const leaf of diffFields(before, after).flatMap(leavesOf)) {
          expect([holds(before, leaf), holds(after, leaf)]).toEqual([false, true]);
        }
      }),
    );
  });

  it("are undone without touching someone else's list item", () => {
    check(
      fc.property(tree, tree, tree, (before, after, theirs) => {
        const list = (value: unknown, ...others: object[]) => ({ items: [...others, { name: 'ours', value }] });
        const other = { name: 'theirs', value: theirs };
        expect(applyChanges(list(after, other), diffFields(list(after), list(before)))).toEqual(list(before, other));
      }),
    );
  });
});

describe('combining', () => {
  it('makes both of two separate edits, in either order, and a repeat adds nothing', () => {
    check(
      fc.property(tree, tree, tree, tree, (left, right, newLeft, newRight) => {
        const before = { left, right };
        const [one, two] = [outcome(before, { left: newLeft, right }), outcome(before, { left, right: newRight })];
        for (const outcomes of [
          [one, two],
          [two, one],
        ]) {
          expect(applyChanges(before, combineChanges(before, outcomes))).toEqual({ left: newLeft, right: newRight });
        }
        expectSame(applyChanges(before, combineChanges(before, [one, one])), one.after);
      }),
    );
  });

  it('unites what two edits add to one new list or map', () => {
    const outcomes = [
      outcome({}, { env: [{ name: 'A' }], limits: { cpu: 1 } }),
      outcome({}, { env: [{ name: 'B' }], limits: { memory: 2 } }),
    ];
    expect(applyChanges({}, combineChanges({}, outcomes))).toEqual({
      env: [{ name: 'A' }, { name: 'B' }],
      limits: { cpu: 1, memory: 2 },
    });
  });
});

describe('rendering', () => {
  it('gives a diff that turns the one object into the other', () => {
    check(
      fc.property(object, object, (before, after) => {
        const text = applyPatch('', unifiedDiff('x', undefined, before)) as string;
        expect(parse(applyPatch(text, unifiedDiff('x', before, after)) as string)).toEqual(after);
      }),
    );
  });

  it('gives brief lines that each say what they are, and some for any change', () => {
    check(
      fc.property(object, object, (before, after) => {
        const lines = briefEdit(before, after);
        for (const line of lines) expect(line).toMatch(/^[-+ ] [^\n]*$/);
        expect(lines.some((line) => /^[-+]/.test(line))).toBe(diffFields(before, after).length > 0);
      }),
    );
  });

  it('marks the one masked line of a file that changes', () => {
    const file = (second: string) => ({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: 'x' },
      data: { conf: `db_password=firstvalue1\napi_token=${second}\n` },
    });
    expect(briefEdit(...maskStates(file('oldvalue123'), file('newvalue123')))).toEqual([
      '  data.conf',
      '- api_token=[redacted]',
      '+ api_token=[redacted] (changed)',
    ]);
  });
});
