import { describe, expect, it } from 'vitest';
import {
  ago,
  crashing,
  deployment,
  exited,
  findings,
  is,
  type Json,
  object,
  ownedBy,
  pod,
  podSpec,
  running,
  up,
  waiting,
} from './objects.ts';

const [good, bad, mended] = ['app:1', 'app:2', 'app:3'].map((image) => podSpec({ image }));
const NEW = ago(0.05);
const creating = { phase: 'Pending', startTime: NEW, containerStatuses: [waiting('ContainerCreating')] };
const timedOut = is('Progressing', 'False', { message: 'ReplicaSet "api-r2" has timed out progressing.' });
const stuck = { replicas: 1, status: { conditions: [is('Available', 'False'), timedOut] } };

/** The workload is edited, and its controller has yet to act. */
function edited([workload, ...rest]: Json[], spec: Json) {
  return [{ ...workload, spec: { ...workload.spec, template: { ...workload.spec.template, spec } } }, ...rest];
}

function terminating(objects: Json[], prefix: string) {
  return objects.map((each) =>
    each.metadata.name.startsWith(prefix)
      ? { ...each, metadata: { ...each.metadata, deletionTimestamp: ago(-0.5) } }
      : each,
  );
}

/** The finding before a fix offers one; after it, each step shows the same finding with none, or nothing. */
function expectNoNews(broken: Json[], ...steps: Json[][]) {
  const [before] = findings(broken);
  expect(before?.fix).toBeDefined();
  const seen = steps.flatMap((step) => findings(step)).map(({ fingerprint, fix }) => ({ fingerprint, fix }));
  expect(seen.length).toBeGreaterThan(0);
  expect(seen).toEqual(seen.map(() => ({ fingerprint: before?.fingerprint, fix: undefined })));
}

describe.each([
  ['a crash', running(crashing())],
  ['a kill for memory', running(crashing(exited(137, 'OOMKilled')))],
  ['a failing probe', running({ ...up, ready: false })],
])('a fix by hand for %s', (_name, failing) => {
  const old = { spec: bad, pods: [failing] };

  it('is no new evidence with Recreate', () => {
    const broken = deployment('api', [{ spec: good }, old], stuck);
    const progressing = { conditions: [is('Available', 'False'), is('Progressing', 'True', { lastUpdateTime: NEW })] };
    const next = (pods: Json[], options: Json) =>
      deployment('api', [{ spec: good }, { spec: bad }, { spec: mended, pods }], options);
    expectNoNews(
      broken,
      edited(broken, mended),
      terminating(edited(broken, mended), 'api-r2-p'),
      edited(deployment('api', [{ spec: good }, { spec: bad }], stuck), mended),
      next([], { replicas: 1, status: progressing }),
      next([creating], stuck),
    );
  });

  it('is no new evidence with RollingUpdate', () => {
    const serving = { spec: good, pods: [running(up)] };
    const broken = deployment('api', [serving, old], stuck);
    const rolling = (status: Json) => deployment('api', [serving, old, { spec: mended, pods: [status] }], stuck);
    const pullHiccup = { ...creating, containerStatuses: [waiting('ErrImagePull')] };
    expectNoNews(
      broken,
      edited(broken, good),
      rolling(creating),
      rolling(pullHiccup),
      terminating(rolling(running(up)), 'api-r2-p'),
    );
  });

  it('is new evidence once its own pods keep failing', () => {
    const [before] = findings(deployment('api', [old]));
    const after = findings(deployment('api', [old, { spec: mended, pods: [failing] }]));
    expect(after).toHaveLength(1);
    expect(after[0]?.fingerprint).not.toBe(before?.fingerprint);
  });
});

it('keeps a refusal the same finding while its fix rolls out', () => {
  const sized = (memory: string) => podSpec({ resources: { limits: { memory } } });
  const refused = (...later: Json[]) =>
    deployment('api', [{ pods: [running(up)] }, { spec: sized('9Gi') }, ...later], { replicas: 1 }).map((each) =>
      each.metadata.name === 'api-r2'
        ? { ...each, status: { conditions: [is('ReplicaFailure', 'True', { message: 'exceeded quota: cap' })] } }
        : each,
    );
  expectNoNews(refused(), edited(refused(), sized('1Gi')), refused({ spec: sized('1Gi') }));
});

it("keeps a failed Job the same finding after its CronJob's template is edited", () => {
  const objects = (spec: Json) => [
    object('CronJob', 'report', { spec: { jobTemplate: { spec: { template: { spec } } } } }),
    object('Job', 'report-1', {
      metadata: ownedBy('CronJob', 'report'),
      spec: { template: { spec: good } },
      status: { conditions: [is('Failed', 'True')] },
    }),
    pod(
      'report-1-a',
      { phase: 'Failed', containerStatuses: [{ name: 'app', state: exited(137, 'OOMKilled') }] },
      { metadata: ownedBy('Job', 'report-1') },
    ),
  ];
  expectNoNews(objects(good), objects(mended));
});

it("does not take a custom resource's generation for evidence", () => {
  const status = { conditions: [is('Ready', 'False')] };
  const at = (generation: number) => findings([object('Certificate', 'tls', { metadata: { generation }, status })]);
  expect(at(2)).toMatchObject([{ fingerprint: at(1)[0]?.fingerprint }]);
});

it('does not go back to a revision under which the Deployment was already down', () => {
  const downFor = (minutes: number) => {
    const status = { conditions: [is('Available', 'False', { lastTransitionTime: ago(minutes) })] };
    return findings(deployment('api', [{ spec: bad }, { spec: mended, pods: [running(crashing())] }], { status }));
  };
  expect(downFor(60.5)).toMatchObject([{ fix: { tool: 'rollback_workload' } }]);
  expect(downFor(90)).toMatchObject([{ fix: undefined }]);
});

it("reads a ControllerRevision's template whatever the order of its keys", () => {
  const revision = (number: number, spec: Json) =>
    object('ControllerRevision', `db-h${number}`, {
      metadata: ownedBy('StatefulSet', 'db'),
      revision: number,
      data: { spec: { template: { spec: { ...spec, tolerations: [{ effect: 'NoSchedule', key: 'db' }] } } } },
    });
  const spec = { ...bad, tolerations: [{ key: 'db', effect: 'NoSchedule' }] };
  const metadata = { ...ownedBy('StatefulSet', 'db'), labels: { 'controller-revision-hash': 'db-h2' } };
  const objects = [
    object('StatefulSet', 'db', { spec: { template: { spec } } }),
    revision(1, good),
    revision(2, bad),
    pod('db-0', running(crashing()), { metadata }),
  ];
  expect(findings(objects)).toMatchObject([{ fix: { input: { revision: 1 } } }]);
});
