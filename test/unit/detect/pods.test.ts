import { describe, expect, it } from 'vitest';
import { snapshotOf } from '../../../src/cluster/snapshot.ts';
import { rolloutOf } from '../../../src/detect/rollouts.ts';
import { ClusterState } from '../../../src/detect/state.ts';
import { weaknesses } from '../../../src/detect/weaknesses.ts';
import {
  ago,
  app,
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
  service,
  unschedulable,
  up,
  verdicts,
  waiting,
  warning,
} from './objects.ts';

const oom = crashing(exited(137, 'OOMKilled'));

describe('pods', () => {
  it('sees a crash loop behind phase Running, in an init container too', () => {
    expect(verdicts([app('api', [running(crashing())])])).toEqual(['Deployment/api CrashLoopBackOff']);
    const status = {
      phase: 'Pending',
      initContainerStatuses: [{ ...crashing(), name: 'migrate' }],
      containerStatuses: [waiting('PodInitializing')],
    };
    const [finding] = findings([app('api', [status])]);
    expect(finding?.summary).toContain('Init container migrate');
    expect(finding?.evidence[0]).toContain('12 restarts');
  });

  it('gives the same finding at every point of a crash loop', () => {
    const phases = [
      crashing(),
      { ...up, restartCount: 13, state: { running: { startedAt: ago(0.1) } }, lastState: exited(1, 'Error', 5) },
      { ...up, ready: false, restartCount: 13, state: exited(1, 'Error', 0), lastState: exited(1, 'Error', 5) },
    ];
    const seen = phases.map((phase) =>
      findings([app('api', [running(phase)])]).map((f) => `${f.reason} ${f.severity} ${f.fingerprint}`),
    );
    expect(seen[0]).toHaveLength(1);
    expect(seen).toEqual([seen[0], seen[0], seen[0]]);
  });

  it('changes the fingerprint with the cause, not with the number of pods', () => {
    const print = (...pods: Json[]) => findings([app('api', pods)])[0]?.fingerprint;
    expect(print(running(crashing()), running(crashing()))).toBe(print(running(crashing())));
    expect(print(running(crashing(exited(3))))).not.toBe(print(running(crashing())));
  });

  it('ignores a succeeded pod whose sidecar exited badly, but not a failed one', () => {
    const containerStatuses = [
      { name: 'app', state: exited(0, 'Completed') },
      { name: 'proxy', state: exited(255) },
    ];
    expect(verdicts([pod('task', { phase: 'Succeeded', containerStatuses })], { graceMs: 0 })).toEqual([]);
    expect(verdicts([pod('task', { phase: 'Failed', containerStatuses })])).toEqual(['Pod/task PodFailed']);
  });

  it('claims no out-of-memory kill for a stopping pod or an old one', () => {
    const stopping = pod('old', running({ ...up, ready: false, state: exited(137) }), {
      metadata: { deletionTimestamp: ago(0) },
    });
    const healed = pod('fine', running({ ...up, restartCount: 4, lastState: exited(137, 'OOMKilled', 7 * 24 * 60) }));
    expect(verdicts([stopping, healed], { graceMs: 0 })).toEqual([]);
  });

  it('does not call a workload down after one out-of-memory kill that it came back from', () => {
    const back = { ...up, restartCount: 1, lastState: exited(137, 'OOMKilled', 3) };
    expect(findings([app('api', [running(back)])])).toMatchObject([
      { reason: 'OOMKilled', severity: 'warning', impact: '1 of 1 pods ready' },
    ]);
  });

  it('blames the liveness probe for the restarts that it causes', () => {
    const objects = [
      app('api', [running(crashing(exited(137)))]),
      warning('Pod', 'api-r1-p0', 'Unhealthy', 'Liveness probe failed: 404'),
    ];
    expect(verdicts(objects)).toEqual(['Deployment/api LivenessProbeFailed']);
  });

  it('waits before reporting, unless the wait is waived', () => {
    const fresh = [pod('api', { phase: 'Pending', startTime: ago(0.2), containerStatuses: [waiting('ErrImagePull')] })];
    expect(verdicts(fresh)).toEqual([]);
    expect(verdicts(fresh, { graceMs: 0 })).toEqual(['Pod/api ImagePullBackOff']);
    expect(verdicts([app('api', [running(crashing())])], { graceMs: 2 * 3_600_000 })).toEqual([]);
  });

  it('leaves alone what is just starting, or within its own start-up budget', () => {
    const creating = pod('new', {
      phase: 'Pending',
      startTime: ago(0.2),
      containerStatuses: [waiting('ContainerCreating')],
    });
    const spec = podSpec({ startupProbe: { failureThreshold: 60, periodSeconds: 10 } });
    const warming = pod('slow', running({ ...up, ready: false, state: { running: { startedAt: ago(5) } } }), { spec });
    expect(verdicts([creating, warming], { graceMs: 0 })).toEqual([]);
  });

  it.each([
    [
      'MissingConfig',
      { phase: 'Pending', containerStatuses: [waiting('CreateContainerConfigError', 'secret "db" not found')] },
    ],
    ['ContainerCannotRun', running(crashing(exited(128, 'StartError')))],
    ['ReadinessProbeFailed', running({ ...up, ready: false })],
    ['Unschedulable', unschedulable('0/3 nodes are available: 3 Insufficient cpu.')],
    ['StuckStarting', { phase: 'Pending', containerStatuses: [waiting('ContainerCreating')] }],
    ['Evicted', { phase: 'Failed', reason: 'Evicted', message: 'low on memory', startTime: ago(2) }],
  ])('reports %s', (reason, status) => {
    expect(verdicts([app('api', [status])])).toEqual([`Deployment/api ${reason}`]);
  });

  it('forgets an eviction that was long ago made good', () => {
    const pods = [running(up), { phase: 'Failed', reason: 'Evicted', startTime: ago(600) }];
    expect(verdicts([app('api', pods, undefined, { replicas: 1 })], { graceMs: 0 })).toEqual([]);
  });

  it('judges the rest when one object is malformed', () => {
    const odd = [
      object('Pod', 'odd', { status: { containerStatuses: 7 }, spec: { volumes: 'x' } }),
      object('Deployment', 'odd', { spec: { replicas: 0, template: { metadata: null } } }),
      object('Event', 'odd'),
      object('Certificate', 'odd', { status: { conditions: [null, 3] } }),
    ];
    expect(verdicts([odd, app('api', [running(crashing())])])).toEqual(['Deployment/api CrashLoopBackOff']);
  });
});

describe('fixes', () => {
  const next = podSpec({ image: 'app:2' });
  const fixOf = (...objects: Json[]) => findings(objects)[0]?.fix;

  it('doubles the limit of the container that ran out of memory', () => {
    const containers = ['app', 'proxy', 'cache'].map((name) => podSpec({ name }).containers[0]);
    const status = running(up, { ...up, name: 'proxy' }, { ...oom, name: 'cache' });
    expect(fixOf(app('api', [status], { containers }))).toMatchObject({
      tool: 'patch_resource',
      input: {
        kind: 'Deployment',
        namespace: 'shop',
        name: 'api',
        patch: {
          spec: { template: { spec: { containers: [{ name: 'cache', resources: { limits: { memory: '256Mi' } } }] } } },
        },
      },
    });
  });

  it('rolls back past a second bad revision to the one that still serves', () => {
    const objects = deployment('api', [
      { pods: [running(up)] },
      { spec: next },
      { spec: podSpec({ image: 'app:3' }), pods: [running(crashing())] },
    ]);
    expect(fixOf(objects)).toMatchObject({
      tool: 'rollback_workload',
      input: { kind: 'Deployment', namespace: 'shop', name: 'api', revision: 1 },
    });
  });

  it('does not roll back a rollback', () => {
    const revisions = (annotations = {}) => [{ spec: next }, { pods: [running(crashing())], annotations }];
    expect(fixOf(deployment('api', revisions()))).toBeDefined();
    expect(fixOf(deployment('api', revisions({ 'deployment.kubernetes.io/revision-history': '1' })))).toBeUndefined();
  });

  it('does not roll back when the rollout cannot be the cause', () => {
    const noSecret = {
      phase: 'Pending',
      containerStatuses: [waiting('CreateContainerConfigError', 'secret "db" not found')],
    };
    expect(fixOf(deployment('api', [{ pods: [running(up)] }, { spec: next, pods: [noSecret] }]))).toBeUndefined();
    expect(
      fixOf(deployment('api', [{ pods: [running(crashing())] }, { spec: next, pods: [running(crashing())] }])),
    ).toBeUndefined();
  });

  it('does not roll back while a Service that the workload calls is down', () => {
    const env = [{ name: 'DB_HOST', value: 'db' }];
    const api = deployment('api', [
      { spec: podSpec({ env }) },
      { spec: podSpec({ env, image: 'app:2' }), pods: [running(crashing())] },
    ]);
    expect(fixOf(api, service('db'), app('db', [running(up)]))).toBeDefined();
    expect(fixOf(api, service('db'), app('db', []))).toBeUndefined();
  });

  it('rolls a StatefulSet back by its controller revisions', () => {
    const revision = (number: number, spec: Json) =>
      object('ControllerRevision', `db-h${number}`, {
        metadata: ownedBy('StatefulSet', 'db'),
        revision: number,
        data: { spec: { template: { $patch: 'replace', spec } } },
      });
    const metadata = { ...ownedBy('StatefulSet', 'db'), labels: { 'controller-revision-hash': 'db-h2' } };
    const set = object('StatefulSet', 'db', { spec: { template: { spec: next } } });
    expect(
      fixOf(set, revision(1, podSpec()), revision(2, next), pod('db-0', running(crashing()), { metadata }))?.input
        .revision,
    ).toBe(1);
  });

  it('tells what a rollout changed without showing credentials', () => {
    const env = (value: string) => [{ name: 'DB_PASSWORD', value }];
    const objects = deployment('api', [
      { spec: podSpec({ env: env('first-dummy') }) },
      { spec: podSpec({ image: 'app:2', env: env('second-dummy') }) },
    ]);
    expect(rolloutOf(objects[0], new ClusterState(snapshotOf('prod', objects), Date.now()))).toMatchObject({
      revision: 2,
      previousRevision: 1,
      changes: ['containers[app].image app:1 → app:2', 'containers[app].env[DB_PASSWORD] [redacted] → [redacted]'],
    });
  });
});

describe('jobs', () => {
  const job = (name: string, type: string, metadata?: Json) =>
    object('Job', name, { metadata, status: { failed: 2, conditions: [is(type, 'True')] } });
  const cronJob = (spec: Json = {}, lastScheduleTime = ago(1)) =>
    object('CronJob', 'report', { spec: { schedule: '*/5 * * * *', ...spec }, status: { lastScheduleTime } });

  it('goes by how a Job ended, not by its failed attempts', () => {
    const attempt = pod(
      'load-a',
      { phase: 'Failed', containerStatuses: [{ name: 'app', state: exited(1) }] },
      { metadata: ownedBy('Job', 'load') },
    );
    expect(verdicts([job('load', 'Complete'), attempt], { graceMs: 0 })).toEqual([]);
    expect(verdicts([job('load', 'Failed'), attempt])).toEqual(['Job/load JobFailed']);
  });

  it('judges a CronJob by its latest Job', () => {
    const owner = ownedBy('CronJob', 'report');
    expect(verdicts([cronJob(), job('report-1', 'Failed', owner), job('report-2', 'Complete', owner)])).toEqual([]);
    expect(verdicts([cronJob(), job('report-1', 'Failed', owner), job('report-2', 'Failed', owner)])).toEqual([
      'CronJob/report JobFailed',
    ]);
  });

  it('notices missed runs unless the CronJob is suspended', () => {
    expect(verdicts([cronJob({}, ago(40))])).toEqual(['CronJob/report CronJobNotRunning']);
    expect(verdicts([cronJob({ suspend: true }, ago(40))])).toEqual([]);
  });
});

it('ranks standing weaknesses, and finds none in a sound workload', () => {
  const weak = podSpec({
    image: 'registry:5000/app',
    resources: {},
    ports: [{ containerPort: 80 }],
    securityContext: { privileged: true },
  });
  const found = weaknesses(
    snapshotOf('prod', [...app('weak', [running(up)], weak), ...app('sound', [running(up), running(up)])]),
  );
  expect(found.map(({ ref, reason }) => `${ref.name} ${reason}`)).toEqual(
    ['Privileged', 'FloatingTag', 'NoMemoryLimit', 'NoProbes', 'SingleReplica'].map((reason) => `weak ${reason}`),
  );
});
