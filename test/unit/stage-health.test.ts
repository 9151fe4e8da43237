import { expect, it } from 'vitest';
import { readConfig, settingProblems } from '../../src/config.ts';
import { judgeStage } from '../../src/stages/health.ts';

const NOW = Date.parse('2027-01-02T03:00:00Z');
const ago = (minutes: number) => new Date(NOW - minutes * 60_000);
const waiting = (minutes: number) => ({ waiting: 3, active: 0, oldestWaitingAt: ago(minutes) });
const results = (fields) => ({ lastSuccessAt: null, lastFailureAt: null, failuresInARow: 0, ...fields });
const judge = (facts) => judgeStage({ busySince: [null], queue: { waiting: 0, active: 0 }, ...facts }, NOW);

it.each([
  ['idle for a week', { results: results({ lastSuccessAt: ago(10_000) }) }, 'healthy'],
  ['given work after a quiet week', { queue: waiting(1), results: results({ lastSuccessAt: ago(10_000) }) }, 'healthy'],
  ['behind but moving', { queue: waiting(30), results: results({ lastSuccessAt: ago(1) }) }, 'healthy'],
  ['behind and not moving', { queue: waiting(30), results: results({ lastSuccessAt: ago(3) }) }, 'stalled'],
  ['held by one job for an hour', { busySince: [null, Number(ago(61))] }, 'stalled'],
  ['no longer scanning', { scans: [{ scannedAt: ago(5), lostAt: null }] }, 'stalled'],
  ['out of sight of a cluster', { scans: [{ scannedAt: ago(5), lostAt: ago(4) }] }, 'unchecked'],
  ['failing job after job', { results: results({ lastFailureAt: ago(1), failuresInARow: 3 }) }, 'failing'],
  ['past one failure', { results: results({ lastFailureAt: ago(1), failuresInARow: 1 }) }, 'healthy'],
  ['run by no process', { busySince: [] }, 'stopped'],
  ['without its queue', { queue: undefined }, 'unchecked'],
  ['without its database', { busySince: undefined }, 'unchecked'],
])('a stage that is %s', (_, facts, status) => {
  expect(judge(facts).status).toBe(status);
});

it('says since when a stage is stalled, and gives no count that it could not read', () => {
  expect(judge({ queue: waiting(30), results: results({ lastSuccessAt: ago(3) }) }).stalledSince).toEqual(ago(3));
  expect(judge({ queue: undefined })).toMatchObject({ backlog: null, active: null });
});

it('reads the stages to run as people type them', () => {
  expect(readConfig({}).stages).toHaveLength(5);
  expect(readConfig({ COUNTERSIGN_STAGES: 'Act, analyze,act' }).stages).toEqual(['analyse', 'act']);
  expect(settingProblems({ COUNTERSIGN_STAGES: 'act,react' })).toEqual([
    expect.stringContaining('may list only observe'),
  ]);
});
