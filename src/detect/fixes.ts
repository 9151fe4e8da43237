import type { V1LimitRange } from '@kubernetes/client-node';
import { formatBytes, parseQuantity } from '../cluster/quantity.ts';
import type { Fix } from '../domain/finding.ts';
import type { KubeObject, Typed } from '../domain/kube.ts';
import { servicesCalledBy } from './dependencies.ts';
import {
  condition,
  containersOf,
  controllerOf,
  isReady,
  type Pod,
  type PodSpec,
  ROLLING_KINDS,
  templateOf,
  time,
  type Workload,
} from './objects.ts';
import type { PodFault } from './pods/fault.ts';
import { isServing, podFault } from './pods/pod-fault.ts';
import { HOUR, MINUTE, refTo } from './problem.ts';
import { changedFields, currentRevision, type Revision, revisionsOf } from './rollouts.ts';
import { readyEndpoints } from './rules/services.ts';
import type { ClusterState } from './state.ts';

const RUNTIME_FIELDS = /^spec\.(containers|initContainers|volumes|securityContext|serviceAccount|dns|host)/;

/** The template fields whose change can bring about each failure. */
const BLAMED_FIELDS: Record<string, RegExp> = {
  ImagePullBackOff: /\.image(PullPolicy)?$|^spec\.(imagePullSecrets|serviceAccount)/,
  Unschedulable: /\.resources\.|\.ports|^spec\.(nodeSelector|affinity|tolerations|topologySpread|volumes|priority)/,
  NotScheduled: /^spec\.schedulerName/,
  CrashLoopBackOff: RUNTIME_FIELDS,
  ContainerCannotRun: RUNTIME_FIELDS,
  CreateContainerError: RUNTIME_FIELDS,
  CreateContainerConfigError: RUNTIME_FIELDS,
  LivenessProbeFailed: RUNTIME_FIELDS,
  StartupProbeFailed: RUNTIME_FIELDS,
  ReadinessProbeFailed: RUNTIME_FIELDS,
  InitContainerStuck: /^spec\.initContainers/,
  FailedMount: /^spec\.volumes/,
};

interface Suspicion {
  /** Fields, or else a name among the new values, that the rollout must have changed to be the cause. */
  blamed: RegExp | string;
  failing: Pod[];
}

/** Whether a Deployment was unavailable for longer before this revision than stopping its old pods accounts for. */
function wasDownBefore({ createdAt = 0, template }: Revision, workload: KubeObject): boolean {
  const downSince = time(condition(workload, 'Available', 'False')?.lastTransitionTime) ?? createdAt;
  return createdAt - downSince > 1000 * (template.spec?.terminationGracePeriodSeconds ?? 30) + MINUTE / 2;
}

/** The earlier revision that is known to be good, or at least not known to be bad. */
function safeRevision(workload: KubeObject, failing: Pod[], state: ClusterState): Revision | undefined {
  const current = currentRevision(workload, state);
  const [, ...earlier] = revisionsOf(workload, state);
  const [previous] = earlier;
  if (!current || !previous || !failing.every((pod) => current.made(pod))) return undefined;
  const pods = state.podsOf(refTo(workload)).filter((pod) => !pod.metadata.deletionTimestamp);
  const isWell = (revision: Revision): boolean => !pods.some((pod) => revision.made(pod) && podFault(pod, state));
  const serving = earlier.find(
    (revision) => isWell(revision) && pods.some((pod) => revision.made(pod) && isServing(pod, state)),
  );
  // What a rollback left behind is the bad revision, whatever its pods say.
  if (current.returnedTo) return serving?.returnedTo ? serving : undefined;
  if (serving) return serving;
  if (wasDownBefore(current, workload)) return undefined;
  // With no pod left to vouch for it, go back only from a fresh revision that has never served.
  const everServed = pods.some((pod) => current.made(pod) && isReady(pod) && !podFault(pod, state));
  return failing.length > 0 && !everServed && isWell(previous) && state.isWithin(current.createdAt, 6 * HOUR)
    ? previous
    : undefined;
}

export function rollbackFix(
  workload: KubeObject,
  { blamed, failing }: Suspicion,
  state: ClusterState,
): Fix | undefined {
  if (!ROLLING_KINDS.includes(workload.kind) || controllerOf(workload) || (workload as Workload).spec?.paused)
    return undefined;
  const target = safeRevision(workload, failing, state);
  if (!target) return undefined;
  const changes = [...changedFields(target.template, templateOf(workload) ?? {})];
  const explains = changes.some(([path, value]) =>
    typeof blamed === 'string' ? value?.includes(blamed) : blamed.test(path),
  );
  // Pods fail on any revision while a Service that both call has nothing behind it.
  const starved = servicesCalledBy(workload, state).some(
    (service) =>
      readyEndpoints(service, state) === 0 && !changes.some(([, value]) => value?.includes(service.metadata.name)),
  );
  if (!explains || (blamed === RUNTIME_FIELDS && starved)) return undefined;
  return {
    tool: 'rollback_workload',
    input: { ...refTo(workload), revision: target.number },
    summary: `Roll back to revision ${target.number}`,
  };
}

function memoryLimit(spec: PodSpec | undefined, container: string): string | undefined {
  return containersOf(spec).find(({ name }) => name === container)?.resources?.limits?.memory;
}

function bytes(quantity: string | undefined): number {
  return parseQuantity(quantity) ?? 0;
}

function memoryFix(workload: KubeObject, { pod, container = '' }: PodFault, state: ClusterState): Fix | undefined {
  if (![...ROLLING_KINDS, 'CronJob'].includes(workload.kind) || controllerOf(workload)) return undefined;
  const spec = templateOf(workload)?.spec;
  const limit = memoryLimit(spec, container);
  // A limit that differs from the killed pod's has been changed already.
  if (!limit || bytes(limit) !== bytes(memoryLimit(pod.spec, container))) return undefined;
  const doubled = formatBytes(2 * bytes(limit));
  // Doubling falls short where the last rollout cut the limit by more than half.
  const earlier = memoryLimit(revisionsOf(workload, state)[1]?.template.spec, container);
  const memory = earlier && bytes(earlier) > bytes(doubled) ? earlier : doubled;
  const overCeiling = state.snapshot
    .list<Typed<V1LimitRange>>('LimitRange', workload.metadata.namespace)
    .some((range) =>
      range.spec?.limits?.some(
        ({ type, max }) => type === 'Container' && max?.memory && bytes(max.memory) < bytes(memory),
      ),
    );
  if (overCeiling) return undefined;
  const list = spec?.containers?.some(({ name }) => name === container) ? 'containers' : 'initContainers';
  const patch = { spec: { template: { spec: { [list]: [{ name: container, resources: { limits: { memory } } }] } } } };
  return {
    tool: 'patch_resource',
    input: { ...refTo(workload), patch: workload.kind === 'CronJob' ? { spec: { jobTemplate: patch } } : patch },
    summary: `Raise the memory limit of container ${container} from ${limit} to ${memory}`,
  };
}

/** The change that surely answers pods that all fail for one reason, if there is one. */
export function fixFor(workload: KubeObject, faults: PodFault[], state: ClusterState): Fix | undefined {
  const [fault] = faults;
  if (!fault) return undefined;
  if (fault.reason === 'OOMKilled') return faults.map((each) => memoryFix(workload, each, state)).find(Boolean);
  const blamed = fault.missing ?? BLAMED_FIELDS[fault.reason];
  return blamed ? rollbackFix(workload, { blamed, failing: faults.map(({ pod }) => pod) }, state) : undefined;
}
