import { expect, it } from 'vitest';
import { Refusal } from '../../../src/domain/errors.ts';
import { nextRun } from '../../../src/store/cron.ts';

const timeZone = 'America/New_York';

it.each([
  ['30 1 * * *', ['2027-03-13T06:30Z', '2027-03-14T06:30Z', '2027-03-15T05:30Z']],
  ['30 2 * * *', ['2027-03-13T07:30Z', '2027-03-14T07:30Z', '2027-03-15T06:30Z']],
  ['0 2 * * *', ['2027-03-13T07:00Z', '2027-03-14T07:00Z', '2027-03-15T06:00Z']],
  ['30 1 * * *', ['2027-11-06T05:30Z', '2027-11-07T05:30Z', '2027-11-08T06:30Z']],
  ['0 1 * * *', ['2027-11-06T05:00Z', '2027-11-07T05:00Z', '2027-11-08T06:00Z']],
  ['30 2 * * *', ['2027-11-06T06:30Z', '2027-11-07T07:30Z', '2027-11-08T07:30Z']],
  ['0 6 * * MON', ['2027-03-08T11:00Z', '2027-03-15T10:00Z']],
  ['0 6 * * MON', ['2027-11-01T10:00Z', '2027-11-08T11:00Z']],
  ['30 * * * *', ['2027-11-07T04:30Z', '2027-11-07T05:30Z', '2027-11-07T06:30Z', '2027-11-07T07:30Z']],
])('runs "%s" at %j, from whatever moment it is asked', (cron, times) => {
  const runs = times.map(Date.parse);
  const step = (runs[1] - runs[0] > 2 * 86_400_000 ? 210 : 30) * 60_000;
  for (let asked = runs[0]; asked < (runs.at(-1) as number); asked += step) {
    const expected = new Date(runs.find((run) => run > asked) as number);
    expect(nextRun({ cron, timeZone }, new Date(asked)), new Date(asked).toISOString()).toEqual(expected);
  }
});

it('ignores stray spaces and letter case', () => {
  const after = new Date('2027-01-01T00:00Z');
  expect(nextRun({ cron: ' 0\t6  * * mon\r\n', timeZone: 'america/new_york' }, after)).toEqual(
    new Date('2027-01-04T11:00Z'),
  );
});

it.each(['', 'daily', '* * * *', '* * * * * *', '61 * * * *', '0 0 30 2 *', '0 0 31 2,4 *'])(
  'refuses the cron "%s"',
  (cron) => {
    expect(() => nextRun({ cron, timeZone }, new Date())).toThrow(Refusal);
  },
);

it.each(['', 'Mars/Olympus'])('refuses the zone "%s"', (zone) => {
  expect(() => nextRun({ cron: '0 9 * * *', timeZone: zone }, new Date())).toThrow('is not a time zone');
});
