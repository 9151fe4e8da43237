import type { V1ContainerStatus, V1Pod } from '@kubernetes/client-node';
import type { Typed, Wire } from '../domain/kube.ts';

export type Pod = Typed<V1Pod>;
export type ContainerStatus = Wire<V1ContainerStatus>;

export interface PodStatus {
  /** What kubectl's STATUS column says: `Running`, `CrashLoopBackOff`, `Init:Error`, `Terminating`. */
  status: string;
  ready: number;
  total: number;
  restarts: number;
  /** Ready, or finished with success. */
  healthy: boolean;
}

const STARTING = new Set(['PodInitializing', 'ContainerCreating']);

function isSidecar(pod: Pod, name: string): boolean {
  return !!pod.spec?.initContainers?.some((init) => init.name === name && init.restartPolicy === 'Always');
}

function stateReason({ state }: ContainerStatus): string | undefined {
  const { waiting, terminated } = state ?? {};
  if (!terminated) return waiting?.reason;
  return terminated.reason || (terminated.signal ? `Signal:${terminated.signal}` : `ExitCode:${terminated.exitCode}`);
}

function hasFailed({ state }: ContainerStatus): boolean {
  if (state?.terminated) return state.terminated.exitCode !== 0;
  return !!state?.waiting?.reason && !STARTING.has(state.waiting.reason);
}

/** The init container that the pod is waiting for. */
function blockingInit(pod: Pod): ContainerStatus | undefined {
  return pod.status?.initContainerStatuses?.find((init) =>
    isSidecar(pod, init.name) ? !(init.started ?? init.state?.running) : init.state?.terminated?.exitCode !== 0,
  );
}

function statusWord(pod: Pod): string {
  const {
    phase = 'Pending',
    reason,
    conditions,
    containerStatuses = [],
    initContainerStatuses = [],
  } = pod.status ?? {};
  if (phase === 'Succeeded') return 'Completed';
  if (pod.metadata.deletionTimestamp && phase !== 'Failed') return reason === 'NodeLost' ? 'Unknown' : 'Terminating';
  if (reason) return reason;
  const failed = containerStatuses.find(hasFailed);
  const init = blockingInit(pod);
  if (init && hasFailed(init) && !(failed && phase === 'Failed')) return `Init:${stateReason(init)}`;
  if (failed) return stateReason(failed) ?? phase;
  if (init) return `Init:${initContainerStatuses.indexOf(init)}/${initContainerStatuses.length}`;
  const unscheduled = conditions?.find(({ type, status }) => type === 'PodScheduled' && status === 'False');
  return unscheduled?.reason ?? containerStatuses.find(({ state }) => state?.waiting)?.state?.waiting?.reason ?? phase;
}

function allStatuses(pod: Pod): ContainerStatus[] {
  return [...(pod.status?.initContainerStatuses ?? []), ...(pod.status?.containerStatuses ?? [])];
}

function longRunning(pod: Pod): ContainerStatus[] {
  const sidecars = pod.status?.initContainerStatuses?.filter(({ name }) => isSidecar(pod, name)) ?? [];
  return [...(pod.status?.containerStatuses ?? []), ...sidecars];
}

export function podStatus(pod: Pod): PodStatus {
  const status = statusWord(pod);
  const sidecars = pod.spec?.initContainers?.filter(({ restartPolicy }) => restartPolicy === 'Always') ?? [];
  const total = (pod.spec?.containers.length ?? 0) + sidecars.length;
  const ready = longRunning(pod).filter((container) => container.ready).length;
  const restarts = allStatuses(pod).reduce((sum, { restartCount }) => sum + (restartCount ?? 0), 0);
  // A lost node leaves its containers' statuses as they were, and only this condition changes.
  const markedUnready = pod.status?.conditions?.some(({ type, status }) => type === 'Ready' && status !== 'True');
  const healthy = status === 'Completed' || (status === 'Running' && ready === total && !markedUnready);
  return { status: status === 'Running' && !healthy ? 'NotReady' : status, ready, total, restarts, healthy };
}

export interface FailingContainer {
  name: string;
  init: boolean;
  status: ContainerStatus;
  /** Whether the failure is in the log of the instance before the current one. */
  previous: boolean;
}

/** The container that keeps a pod from being ready, if one does. */
export function failingContainer(pod: Pod): FailingContainer | undefined {
  if (pod.status?.phase === 'Succeeded') return undefined;
  const init = blockingInit(pod);
  const unready = longRunning(pod).filter(({ ready, state }) => !ready && state?.terminated?.exitCode !== 0);
  const status =
    (init && !isSidecar(pod, init.name) ? init : undefined) ??
    unready.find((container) => hasFailed(container) && lastTermination(container)?.reason === 'OOMKilled') ??
    unready.find(hasFailed) ??
    init ??
    unready.find(({ restartCount }) => restartCount > 0) ??
    unready.find(({ state }) => state?.running);
  if (!status) return undefined;
  return {
    name: status.name,
    init: !!pod.status?.initContainerStatuses?.includes(status),
    status,
    previous: !status.state?.terminated && !!status.lastState?.terminated,
  };
}

/** How the container last ended, whether or not it has been restarted since. */
export function lastTermination({
  state,
  lastState,
}: ContainerStatus): NonNullable<ContainerStatus['state']>['terminated'] {
  return state?.terminated ?? lastState?.terminated;
}
