import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { formatBytes, formatCores, parseQuantity } from '../../../src/cluster/quantity.ts';
import { formatSelector, matchesSelector, parseSelector } from '../../../src/cluster/selector.ts';
import { Refusal } from '../../../src/domain/errors.ts';

const runs = { seed: 3, numRuns: 300 };
const key = fc.constantFrom('app', 'tier', 'example.com/team', 'constructor', 'in');
const value = fc.constantFrom('web', 'db', 'v1.2');
const requirement = fc.oneof(
  fc.record({ key, operator: fc.constantFrom('In', 'NotIn'), values: fc.array(value, { minLength: 1, maxLength: 3 }) }),
  fc.record({ key, operator: fc.constantFrom('Exists', 'DoesNotExist') }),
);

describe('label selectors', () => {
  it.each([
    ['app=web', true],
    ['app == web, tier', true],
    ['“app=web”\r\n', true],
    ['app IN (db, web),!canary', true],
    ['zone!=a,zone notin (a,b)', true],
    ['', true],
    ['app=Web', false],
    ['app=web,!tier', false],
    ['toString', false],
  ])('%j selects the web pod: %s', (text, expected) => {
    expect(matchesSelector(text, { app: 'web', tier: 'front' })).toBe(expected);
  });

  it.each(['app: web', 'app=web,', 'app in ()', 'app in (a', '=web', 'a=b=c', 'app=web&watch=1', 'a'.repeat(5000)])(
    'refuses bad text (%#)',
    (text) => expect(() => parseSelector(text)).toThrow(Refusal),
  );

  it('selects nothing when absent', () => expect(matchesSelector(undefined, {})).toBe(false));

  it('means the same as text and as an object', () => {
    const selector = fc.record({
      matchLabels: fc.dictionary(key, value, { maxKeys: 1 }),
      matchExpressions: fc.array(requirement, { maxLength: 3 }),
    });
    fc.assert(
      fc.property(selector, fc.dictionary(key, value), (object, labels) => {
        expect(matchesSelector(formatSelector(object), labels)).toBe(matchesSelector(object, labels));
      }),
      runs,
    );
  });

  it('either refuses text or reads it the same way again', () => {
    const text = fc
      .array(fc.constantFrom('a', 'b', '=', '!', ',', ' ', ' in ', '(', ')', '/'))
      .map((all) => all.join(''));
    fc.assert(
      fc.property(text, (typed) => {
        let selector: ReturnType<typeof parseSelector>;
        try {
          selector = parseSelector(typed);
        } catch (error) {
          return void expect(error).toBeInstanceOf(Refusal);
        }
        expect(parseSelector(formatSelector(selector))).toEqual(selector);
      }),
      runs,
    );
  });
});

describe('quantities', () => {
  it.each([
    ['128Mi', 134217728],
    ['1.5Gi', 1610612736],
    ['250m', 0.25],
    ['1e3', 1000],
    ['1E', 1e18],
    ['128MB', undefined],
    ['', undefined],
  ])('reads %j', (text, amount) => expect(parseQuantity(text)).toBe(amount));

  it('writes amounts that read back as no less', () => {
    expect([formatBytes(2 ** 31), formatBytes(2e8), formatCores(0.1 + 0.2), formatCores(2)]).toEqual([
      '2Gi',
      '191Mi',
      '300m',
      '2',
    ]);
    fc.assert(
      fc.property(fc.integer({ min: 0, max: 2 ** 45 }), (bytes) => {
        expect(parseQuantity(formatBytes(bytes)) - bytes).toSatisfy((extra) => extra >= 0 && extra < 2 ** 20);
      }),
      runs,
    );
  });
});
