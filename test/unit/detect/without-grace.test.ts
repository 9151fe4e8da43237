import { expect, it } from 'vitest';
import { gatherEvidence } from '../../../src/tools/kubernetes/diagnosis/evidence.ts';
import {
  ago,
  app,
  crashing,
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

it('keeps the end of a pull error that repeats a long image name', () => {
  const image = `"registry.example/${'team/'.repeat(30)}api:1"`;
  const said = `Failed to pull image ${image}: failed to pull and unpack image ${image}: failed to resolve reference ${image}: 401 Unauthorized`;
  const [finding] = findings([pod('api', { phase: 'Pending', containerStatuses: [waiting('ErrImagePull', said)] })]);
  expect(finding?.evidence[0]).toMatch(/api:1": 401 Unauthorized$/);
});
