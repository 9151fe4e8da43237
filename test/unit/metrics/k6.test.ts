import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { statedEnd } from '../../../src/tools/specialists/load-test/analyse.ts';
import { parseK6 } from '../../../src/tools/specialists/load-test/k6.ts';

describe.each(['summary-export', 'handle-summary'])('a k6 %s', (name) => {
  const text = readFileSync(`test/fixtures/k6/${name}.json`, 'utf8');

  it.each([
    ['as written', text],
    ['saved on Windows', `\ufeff${text.replaceAll('\n', '\r\n')}`],
    ['pasted among words', `See {this}:\n\`\`\`\n${text}\`\`\`\nWhy so slow? }`],
    ['with smart quotes', text.replace(/(?<!\\)"(.*?)(?<!\\)"/g, '“$1”')],
  ])('is read %s', (_, form) => {
    const summary = parseK6(form, 'it');
    expect(summary?.durationMs).toBe(300_000);
    expect(summary?.value('http_req_failed', 'rate')).toBe(0.04);
    expect(summary?.value('http_req_duration', 'p(95)')).toBe(1250);
    expect(summary?.thresholds).toEqual([
      { metric: 'http_req_failed', rule: 'rate<0.05', passed: true },
      { metric: 'http_req_duration', rule: 'p(95)<500', passed: false },
    ]);
  });

  it('is refused when cut off', () => {
    expect(() => parseK6(text.slice(0, 400), 'run.json')).toThrow(/run.json is cut off/);
  });
});

it('passes over text that is no summary', () => {
  expect(parseK6('{"kind": "Pod"}', 'it')).toBeUndefined();
});

it.each([
  ['it ended at 23:50 UTC', '2027-01-30T23:50:00.000Z'],
  ['Finished 2027-01-29 14:05', '2027-01-29T14:05:00.000Z'],
  ['end=2027-01-29T14:05:00+02:00', '2027-01-29T12:05:00.000Z'],
  ['ended 2 hours ago', '2027-01-31T08:00:00.000Z'],
  ['ended at 9:30', undefined],
])('reads when a test ended from "%s"', (question, expected) => {
  const end = statedEnd(question, Date.parse('2027-01-31T10:00:00Z'));
  expect(end && new Date(end).toISOString()).toBe(expected);
});
