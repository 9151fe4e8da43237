import { expect, it } from 'vitest';
import { snapshotOf } from '../../../src/cluster/snapshot.ts';
import { detect } from '../../../src/detect/detect.ts';
import { gatherEvidence } from '../../../src/tools/kubernetes/diagnosis/evidence.ts';
import {
  ago,
  app,
  crashing,
  exited,
  findings,
  ingress,
  is,
  type Json,
  NOW,
  object,
  ownedBy,
  pod,
  podSpec,
  running,
  service,
  up,
  verdicts,
  viewOf,
  waiting,
  warning,
} from './objects.ts';

const NEW = ago(0.05);
const custom = (kind: string, name: string, status: Json, spec: Json = {}) => ({
  ...object(kind, name, { spec, status }),
  apiVersion: 'example.com/v1',
});
const notReady = (reason: string, status = 'False') => ({
  conditions: [is('Ready', status, { reason, lastTransitionTime: NEW })],
});
const justUp = { ...up, ready: false, state: { running: { startedAt: NEW } } };
const probed = app('api', [running(justUp)], podSpec({ readinessProbe: { initialDelaySeconds: 30 } }));
const probeFailed = (message: string) => warning('Pod', 'api-r1-p0', 'Unhealthy', message);
const calling = (host: string) => podSpec({ env: [{ name: 'DB_HOST', value: host }] });
const client = app('web', [running(crashing())], calling('db'));
const noSecret = { reason: 'DoesNotExist', message: 'Secret does not exist', lastTransitionTime: NEW };
const issuing = (spec?: Json) =>
  custom('Certificate', 'web', { conditions: [is('Ready', 'False', noSecret), is('Issuing', 'True', noSecret)] }, spec);
const evicted = (message = 'The node was low on resource: memory.') => ({
  phase: 'Failed',
  reason: 'Evicted',
  message,
  startTime: NEW,
});
const replaced = (...pods: Json[]) => app('api', [running(up), ...pods], undefined, { replicas: 1 });
const crossing = object('HTTPRoute', 'front', {
  metadata: { namespace: 'edge' },
  spec: { parentRefs: [{ name: 'edge' }], rules: [{ backendRefs: [{ namespace: 'shop', name: 'api', port: 80 }] }] },
});
const grantTo = (namespace: string) => [
  app('api', [running(up)]),
  service('api'),
  crossing,
  {
    ...object('ReferenceGrant', 'routes', {
      spec: { from: [{ kind: 'HTTPRoute', namespace }], to: [{ kind: 'Service' }] },
    }),
    apiVersion: 'gateway.networking.k8s.io/v1beta1',
  },
];
const alias = (externalName: string) => service('db', { type: 'ExternalName', externalName });
const rival = (name: string) =>
  object('HorizontalPodAutoscaler', name, {
    spec: { scaleTargetRef: { kind: 'Deployment', name: 'api' } },
    status: { conditions: [is('ScalingActive', 'False', { reason: 'AmbiguousSelector' })] },
  });
const failedSync = { operationState: { phase: 'Failed', message: 'one or more objects failed to apply' } };

it.each<[string, Json[], string[]]>([
  [
    'a probe that already fails within its delay',
    [probed, probeFailed('Readiness probe failed: HTTP probe failed with statuscode: 503')],
    ['Deployment/api ReadinessProbeFailed'],
  ],
  [
    'a start-up budget that was spent once',
    [
      app('api', [running({ ...justUp, restartCount: 1 })], podSpec({ startupProbe: { failureThreshold: 30 } })),
      probeFailed('Startup probe failed: timeout'),
    ],
    ['Deployment/api StartupProbeFailed'],
  ],
  [
    'many restarts of a new pod, with no times on record',
    [
      pod('api', {
        startTime: NEW,
        ...running({
          ...up,
          restartCount: 9,
          state: { running: {} },
          lastState: { terminated: { exitCode: 137, reason: 'OOMKilled' } },
        }),
      }),
    ],
    ['Pod/api OOMKilled'],
  ],
  [
    'a DaemonSet that never got a status',
    [object('DaemonSet', 'agent'), warning('DaemonSet', 'agent', 'FailedCreate', 'serviceaccount "agent" not found')],
    ['DaemonSet/agent PodsRefused'],
  ],
  [
    'a client of a crashing database',
    [client, service('db'), app('db', [running(crashing(exited(137, 'OOMKilled')))])],
    ['Deployment/db OOMKilled'],
  ],
  [
    'a client of a sound database',
    [client, service('db'), app('db', [running(up)])],
    ['Deployment/web CrashLoopBackOff'],
  ],
  [
    'a client of a database scaled to zero',
    [client, service('db'), app('db', [])],
    ['Deployment/web CrashLoopBackOff'],
  ],
  [
    'two workloads that call each other',
    [client, service('web'), service('db'), app('db', [running(crashing())], calling('web'))],
    ['Deployment/web CrashLoopBackOff'],
  ],
  [
    "a Rollout's crashing pod and its ReplicaSet",
    [
      custom('Rollout', 'api', { phase: 'Degraded' }),
      object('ReplicaSet', 'api-1', { metadata: ownedBy('Rollout', 'api') }),
      pod('api-1-a', running(crashing()), { metadata: ownedBy('ReplicaSet', 'api-1') }),
    ],
    ['Rollout/api CrashLoopBackOff'],
  ],
  [
    'a condition with no status',
    [custom('Application', 'shop', { conditions: [{ type: 'ComparisonError' }] })],
    ['Application/shop NotReady'],
  ],
  ['a failed sync', [custom('Application', 'shop', failedSync)], ['Application/shop NotReady']],
  ['a plain ready field', [custom('Database', 'db', { ready: false })], ['Database/db NotReady']],
  [
    'resources that wait for another',
    [
      custom('Issuer', 'acme', notReady('ErrRegisterACMEAccount')),
      custom('Certificate', 'web', notReady('DoesNotExist'), { issuerRef: { name: 'acme' } }),
      custom('Kustomization', 'infra', notReady('BuildFailed')),
      custom('Kustomization', 'apps', notReady('DependencyNotReady'), { dependsOn: [{ name: 'infra' }] }),
    ],
    ['Issuer/acme NotReady', 'Kustomization/infra NotReady'],
  ],
  ['evictions that hit the replacement too', replaced(evicted(), evicted()), ['Deployment/api Evicted']],
  [
    "an eviction for the pod's own limit",
    replaced(evicted('Usage of EmptyDir volume "tmp" exceeds the limit "1Gi".')),
    ['Deployment/api Evicted'],
  ],
  [
    'a Certificate that waits for an Issuer that is not there',
    [issuing({ issuerRef: { name: 'acme' } }), custom('Issuer', 'other', {})],
    ['Certificate/web NotReady'],
  ],
  [
    'a resource that is held up',
    [custom('Route', 'api', notReady('RevisionMissing', 'Unknown'))],
    ['Route/api NotReady'],
  ],
  ['a health colour', [custom('Search', 'logs', { health: 'red', phase: 'Ready' })], ['Search/logs NotReady']],
  ['a route into a namespace that grants it nothing', grantTo('other'), ['HTTPRoute/front ReferenceNotGranted']],
  ['an alias of a Service that is gone', [alias('db.data.svc.cluster.local')], ['Service/db BackendMissing']],
  ['two autoscalers on one workload', [replaced(), rival('a'), rival('b')], ['HorizontalPodAutoscaler/a CannotScale']],
])('finds the one cause of %s', (_name, objects, expected) => {
  expect(verdicts(objects, { graceMs: 0 })).toEqual(expected);
});

it.each<[string, Json[]]>([
  ['a pod within its readiness delay', probed],
  [
    'an init container that has just begun',
    [
      pod('api', {
        phase: 'Pending',
        initContainerStatuses: [justUp],
        containerStatuses: [waiting('PodInitializing')],
      }),
    ],
  ],
  [
    'a pod that waits in a queue',
    [
      pod(
        'api',
        { phase: 'Pending' },
        {
          spec: podSpec({}, { nodeName: undefined, schedulingGates: [{ name: 'queue' }] }),
          metadata: { creationTimestamp: ago(20) },
        },
      ),
    ],
  ],
  [
    'a resource that has just begun to reconcile',
    [custom('Kustomization', 'apps', notReady('Progressing', 'Unknown'))],
  ],
  ['a paused canary', [custom('Rollout', 'api', { phase: 'Paused', conditions: [is('Healthy', 'False')] })]],
  ['a failed sync that was made good', [custom('Application', 'shop', { ...failedSync, sync: { status: 'Synced' } })]],
  ['a Certificate that is being issued', [issuing()]],
  ['an evicted pod that was replaced', replaced(evicted())],
  ['a stopped machine', [custom('VirtualMachine', 'vm', { ready: false, printableStatus: 'Stopped' })]],
  ['a resource scaled to zero', [custom('Cache', 'hot', notReady('NoReplicas'), { replicas: 0 })]],
  ['a route into a namespace that grants it', grantTo('edge')],
  ['an alias of a host outside', [alias('db.example.com')]],
])('leaves alone %s', (_name, objects) => {
  expect(verdicts(objects, { graceMs: 0 })).toEqual([]);
});

it("answers a question about a client with its own log and its database's", async () => {
  const objects = [client, service('db'), app('db', [running(crashing())])];
  const { text } = await gatherEvidence(
    viewOf(objects, ({ pod }) => `FATAL in ${pod}\n`),
    'why is web down?',
  );
  for (const name of ['web', 'db']) expect(text).toContain(`FATAL in ${name}`);
});

it.each<[string, Json[], string]>([
  ['why was api evicted?', replaced(evicted()), 'low on resource: memory'],
  ['why is the api-service down?', [client, app('api', [running(crashing(exited(3)))])], 'exit code 3'],
  ['why is api down?', [replaced(), service('api'), ingress('front', 'api', 81)], 'the Service has 80'],
  [
    'why is api down?',
    app('api', [running(crashing(exited(137)))], podSpec({ livenessProbe: { tcpSocket: { port: 9 } } })),
    'livenessProbe: port 9',
  ],
  ['why is backup failing?', [custom('Backup', 'backup', { state: 'error', reason: 'bucket gone' })], 'bucket gone'],
])('answers "%s" with its cause', async (question, objects, cause) => {
  const { text, subjects } = await gatherEvidence(viewOf(objects), question);
  expect(text).toContain(cause);
  expect(subjects).toHaveLength(1);
});

it('finds one cause where owners cannot be read', () => {
  const unchecked = ['ReplicaSet', 'CronJob'].map((kind) => ({ kind, reason: 'not permitted' }));
  const metadata = { ...ownedBy('ReplicaSet', 'api-5d9c'), labels: { 'pod-template-hash': '5d9c' } };
  const run = (name: string, type: string) =>
    object('Job', name, { metadata: ownedBy('CronJob', 'report'), status: { conditions: [is(type, 'True')] } });
  const objects = [
    object('Deployment', 'api', { status: { conditions: [is('Available', 'False')] } }),
    pod('api-5d9c-a', running(crashing()), { metadata }),
    run('report-1', 'Failed'),
    run('report-2', 'Complete'),
  ];
  expect(detect(snapshotOf('prod', objects, { unchecked }), { now: NOW })).toMatchObject([
    { kind: 'Deployment', name: 'api', reason: 'CrashLoopBackOff' },
  ]);
});

it('keeps the end of a pull error that repeats a long image name', () => {
  const image = `"registry.example/${'team/'.repeat(30)}api:1"`;
  const said = `Failed to pull image ${image}: failed to pull and unpack image ${image}: failed to resolve reference ${image}: 401 Unauthorized`;
  const [finding] = findings([pod('api', { phase: 'Pending', containerStatuses: [waiting('ErrImagePull', said)] })]);
  expect(finding?.evidence[0]).toMatch(/api:1": 401 Unauthorized$/);
});
