import { describeRef } from '../../domain/kube.ts';
import { fixFor } from '../fixes.ts';
import {
  controllerOf,
  desiredPods,
  groupBy,
  isLive,
  type Job,
  jobEnding,
  type Pod,
  ROLLING_KINDS,
  templateOf,
  type Workload,
} from '../objects.ts';
import type { PodFault } from '../pods/fault.ts';
import { isServing, podFault } from '../pods/pod-fault.ts';
import { keyOf, type Problem, type Ref, rule } from '../problem.ts';
import type { ClusterState } from '../state.ts';

const BATCH_KINDS = ['Job', 'CronJob'];

/** How many of a workload's pods serve, and how many should. */
export function availability(owner: Ref, state: ClusterState): { serving: number; wanted: number; text: string } {
  return state.memo(`availability of ${keyOf(owner)}`, () => {
    const pods = state.podsOf(owner).filter(isLive);
    const workload = [...ROLLING_KINDS, 'ReplicaSet'].includes(owner.kind) ? state.get<Workload>(owner) : undefined;
    const wanted = workload ? desiredPods(workload) : pods.length;
    const serving =
      state.snapshot.isComplete('Pod', owner.namespace) || pods.length > 0
        ? pods.filter((pod) => isServing(pod, state)).length
        : (workload?.status?.readyReplicas ?? workload?.status?.numberReady ?? 0);
    return { serving, wanted, text: `${serving} of ${wanted} pods ready` };
  });
}

/** Critical when something that should serve has no pod that does. */
export function workloadHarm(owner: Ref, state: ClusterState): Pick<Problem, 'severity' | 'impact'> {
  const { serving, wanted, text } = availability(owner, state);
  if (BATCH_KINDS.includes(owner.kind) || wanted === 0) return { severity: 'warning' };
  return { severity: serving === 0 ? 'critical' : 'warning', impact: text };
}

function belongsToEndedJob(pod: Pod, state: ClusterState): boolean {
  const controller = controllerOf(pod);
  if (controller?.kind !== 'Job' || pod.metadata.deletionTimestamp) return false;
  const job = state.get<Job>({ kind: 'Job', namespace: pod.metadata.namespace, name: controller.name });
  return !!job && !!jobEnding(job);
}

function problemOf(owner: Ref, faults: PodFault[], state: ClusterState): Problem {
  // The same pod must speak for the group whichever of them happens to be running.
  const order = (fault: PodFault): string => `${JSON.stringify(fault.identity)} ${fault.pod.metadata.name}`;
  const first = faults.reduce((a, b) => (order(a) <= order(b) ? a : b));
  const { pod, ...fault } = first;
  const workload = state.get(owner);
  const moments = faults.map(({ since }) => since);
  const harm = workloadHarm(owner, state);
  const example = faults.length > 1 ? `${faults.length} pods, such as ${pod.metadata.name}` : pod.metadata.name;
  return {
    ...fault,
    ...harm,
    subject: owner,
    evidence: owner.kind === 'Pod' || fault.effectOnly ? fault.evidence : [...fault.evidence, `Seen in ${example}`],
    identity: [...fault.identity, workload && templateOf(workload)?.spec],
    since: moments.every((moment) => moment !== undefined) ? Math.min(...moments) : undefined,
    slow: faults.every(({ slow }) => slow),
    impact: harm.impact ?? (fault.causes?.length && isLive(pod) ? `${describeRef(owner)} cannot run` : undefined),
    fix: workload && fixFor(workload, faults, state),
  };
}

/** One problem for each way in which a workload's pods fail, raised when its first pod is visited. */
export const podRule = rule<Pod>(['Pod'], (pod, state) => {
  const owner = state.ownerOf(pod);
  const pods = state.podsOf(owner);
  if (pods[0] !== pod || !pods.some((each) => podFault(each, state))) return undefined;
  const faults = pods
    .flatMap((each) => podFault(each, state) ?? [])
    .filter((fault) => !belongsToEndedJob(fault.pod, state));
  const alike = groupBy(faults, ({ reason, causes = [] }) => `${reason} ${causes.map(keyOf)}`);
  return [...alike.values()].map((group) => problemOf(owner, group, state));
});
