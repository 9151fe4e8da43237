import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { digestEvents } from '../../../src/cluster/event-digest.ts';
import { digestLog } from '../../../src/cluster/log-digest.ts';
import { failingContainer, podStatus } from '../../../src/cluster/pod-status.ts';

const runs = { seed: 5, numRuns: 150 };
const DUMMY = 'Dummy9Marker7ValueDummy9Marker7Value';

async function* chunked(text: string, size = 64) {
  for (let start = 0; start < text.length; start += size) yield text.slice(start, start + size);
}

describe('a log digest', () => {
  it('folds lines that differ in times and ids, and keeps status codes apart', async () => {
    const lines = [1, 2, 3].map((n) => `2027-01-0${n}T10:00:0${n}Z \x1b[32mGET\x1b[0m /items/a${n}f9 200 ${n}ms`);
    const failure = '2027-01-04T10:00:04Z GET /items/a4f9 503 4ms';
    expect(await digestLog(chunked([...lines, failure].join('\r\n')), 1000)).toBe(
      `2027-01-03T10:00:03Z GET /items/a3f9 200 3ms [x3]\n${failure}`,
    );
  });

  it('keeps the first and the last error of 50 MB, and says what it left out', async () => {
    const word = (n: number) => [...String(n)].map((digit) => 'ghijklpqrs'[digit]).join('');
    async function* log() {
      yield 'ERROR cannot open the cache\n';
      for (let block = 0; block < 500; block++) {
        yield Array.from({ length: 200 }, (_, n) => `served ${word(block * 200 + n)} ${'_'.repeat(490)}\n`).join('');
      }
      yield 'panic: out of range\n\tmain.go:12';
    }
    const digest = await digestLog(log(), 3000);
    expect(digest.length).toBeLessThanOrEqual(3000);
    expect(digest).toMatch(
      /^\[[\d,]+ of 100,003 lines omitted; errors and the end kept\]\nERROR cannot open the cache\n/,
    );
    expect(digest).toMatch(/panic: out of range\n\tmain.go:12$/);
  });

  it('masks credentials that span lines, and does not let a search guess them', async () => {
    const log = `- name: API_TOKEN\n  value: ${DUMMY}\n-----BEGIN PRIVATE KEY-----\n${DUMMY}\n-----END PRIVATE KEY-----\npassword=${DUMMY}\ndone`;
    expect(await digestLog(chunked(log, 7), 1000)).toSatisfy(
      (digest) => !digest.includes('Dummy') && digest.endsWith('done'),
    );
    expect(await digestLog(chunked(log), 1000, 'dummy9')).toBe('');
    expect(await digestLog(chunked(log), 1000, 'DONE')).toBe('done');
  });

  it('is bounded, accounts for every line, and does not depend on chunking', async () => {
    const line = fc.oneof(
      fc.constantFrom('ok', 'error: disk', 'x'.repeat(900)),
      fc.stringMatching(/^[a-z][a-z\d ]{0,60}$/),
    );
    const sizes = [fc.integer({ min: 200, max: 2000 }), fc.integer({ min: 1, max: 99 })] as const;
    await fc.assert(
      fc.asyncProperty(fc.array(line, { maxLength: 80, size: 'max' }), ...sizes, async (lines, maxChars, size) => {
        const text = [...lines, 'FATAL the end'].join('\n');
        const digest = await digestLog(chunked(text, size), maxChars);
        expect(digest).toBe(await digestLog(chunked(text, 1e6), maxChars));
        expect(digest.length).toBeLessThanOrEqual(maxChars);
        expect(digest).toMatch(/FATAL the end$/);
        const counts = digest.split('\n').map((shown) => /^\[(\d+) of|\[x(\d+)\]$/.exec(shown));
        expect(counts.reduce((sum, match) => sum + Number(match?.[1] ?? match?.[2] ?? 1), 0)).toBe(lines.length + 1);
      }),
      runs,
    );
  });
});

describe('an event digest', () => {
  const now = Date.parse('2027-01-01T10:00:00Z');
  const event = (type, reason, name, message, minute = 50) => ({
    metadata: { name },
    involvedObject: { kind: 'Pod', name },
    lastTimestamp: `2027-01-01T09:${minute}:00Z`,
    ...{ type, reason, message, count: 2 },
  });

  it('groups the pods of a workload, puts warnings first, masks, and says when it is partial', () => {
    const events = [
      event('Normal', 'Pulled', 'a', 'pulled', 59),
      event('Normal', 'Started', 'a', 'started', 58),
      event('Warning', 'BackOff', 'web-5d8f7-x2x9z', `web-5d8f7-x2x9z token=${DUMMY}`),
      event('Warning', 'BackOff', 'web-5d8f7-bcdfg', `web-5d8f7-bcdfg token=${DUMMY}`),
    ];
    expect(digestEvents(events, 2, now)).toEqual([
      'Warning BackOff Pod web-5d8f7-x2x9z and 1 more (x4, 10m ago): web-5d8f7-x2x9z token=[redacted]',
      '[partial: 2 more events left out, 0 of them warnings]',
    ]);
  });

  it('keeps failures of different images apart', () => {
    const events = ['1', '2'].map((tag) => event('Warning', 'Failed', 'a', `Failed to pull image "web:${tag}"`));
    expect(digestEvents(events, 5, now)).toHaveLength(2);
  });
});

describe("a pod's status", () => {
  const running = (name) => ({ name, ready: true, started: true, restartCount: 0, state: { running: {} } });
  const waiting = (name, reason) => ({ name, ready: false, restartCount: 0, state: { waiting: { reason } } });
  const crashing = (name, reason = 'Error') => ({
    ...waiting(name, 'CrashLoopBackOff'),
    restartCount: 12,
    lastState: { terminated: { exitCode: 137, reason } },
  });
  const pod = (phase, containerStatuses, initContainerStatuses = [], restartPolicy = undefined) => ({
    metadata: { name: 'web' },
    spec: {
      containers: containerStatuses.map(({ name }) => ({ name })),
      initContainers: initContainerStatuses.map(({ name }) => ({ name, restartPolicy })),
    },
    status: { phase, containerStatuses, initContainerStatuses },
  });

  it('shows a crash loop behind the phase Running', () => {
    expect(podStatus(pod('Running', [crashing('app')]))).toEqual({
      status: 'CrashLoopBackOff',
      ready: 0,
      total: 1,
      restarts: 12,
      healthy: false,
    });
  });

  it('shows a crash loop in an init container', () => {
    const stuck = pod('Pending', [waiting('app', 'PodInitializing')], [crashing('migrate')]);
    expect(podStatus(stuck)).toMatchObject({ status: 'Init:CrashLoopBackOff', ready: 0, restarts: 12 });
    expect(failingContainer(stuck)).toMatchObject({ name: 'migrate', init: true, previous: true });
  });

  it('names the third container when that ran out of memory', () => {
    const three = pod('Running', [running('a'), running('b'), crashing('c', 'OOMKilled')]);
    expect(failingContainer(three)).toMatchObject({ name: 'c', previous: true });
  });

  it('counts a sidecar while it runs, and forgives its exit once the pod has succeeded', () => {
    expect(podStatus(pod('Running', [running('app')], [running('proxy')], 'Always'))).toMatchObject({
      ready: 2,
      total: 2,
      healthy: true,
    });
    const ended = (name, exitCode) => ({ name, state: { terminated: { exitCode } } });
    expect(podStatus(pod('Succeeded', [ended('app', 0)], [ended('proxy', 255)], 'Always')).healthy).toBe(true);
  });

  it('is not healthy on a lost node', () => {
    const lost = pod('Running', [running('app')]);
    Object.assign(lost.status, { conditions: [{ type: 'Ready', status: 'False' }] });
    expect(podStatus(lost)).toMatchObject({ status: 'NotReady', healthy: false });
  });
});
