import type { V1ResourceQuota } from '@kubernetes/client-node';
import type { KubeObject, Typed } from '../../domain/kube.ts';
import { rollbackFix } from '../fixes.ts';
import {
  changedAt,
  condition,
  controllerOf,
  createdAt,
  describeCondition,
  describeLabels,
  desiredPods,
  isLive,
  ROLLING_KINDS,
  templateOf,
  time,
  type Workload,
} from '../objects.ts';
import { MINUTE, type Problem, type Ref, refTo, rule } from '../problem.ts';
import { revisionsOf } from '../rollouts.ts';
import type { ClusterState } from '../state.ts';
import { availability, workloadHarm } from './pods.ts';
import { configurationsWithWebhook } from './webhooks.ts';

/** The API server's refusal to create a workload's pods, with the name of the refused pod taken out. */
export function refusal(subject: Ref, said: string, since: number | undefined, state: ClusterState): Problem {
  const message = said.replace(
    /^.*?(pods "[^"]*" is forbidden: |Error creating: (?!pods ")|failed error: (?!pods "))/,
    '',
  );
  const quotaName = /(?:exceeded|failed) quota: ([\w.-]+)/.exec(message)?.[1];
  const quota = quotaName && state.get<Typed<V1ResourceQuota>>({ ...subject, kind: 'ResourceQuota', name: quotaName });
  const unreachable = /failed calling webhook "([^"]+)"/.exec(message)?.[1];
  const account = /service ?account "([^"]+)" not found/i.exec(message)?.[1];
  const workload = state.get(subject);
  const summary = quotaName
    ? `ResourceQuota ${quotaName} refuses its pods`
    : account
      ? `its pods need ServiceAccount ${account}, which does not exist`
      : 'the API server refuses to create its pods';
  return {
    subject,
    ...workloadHarm(subject, state),
    reason: quotaName ? 'QuotaExceeded' : 'PodsRefused',
    summary,
    evidence: [
      `FailedCreate: ${message}`,
      ...(quota
        ? [`Quota allows ${describeLabels(quota.spec?.hard)}; in use ${describeLabels(quota.status?.used)}`]
        : []),
    ],
    identity: [summary, unreachable, workload && templateOf(workload)?.spec],
    since,
    waitMs: 2 * MINUTE,
    causes: unreachable ? configurationsWithWebhook(unreachable, state) : [],
    sharedCause: quotaName && message.includes('exceeded quota') ? `quota ${quotaName}` : undefined,
  };
}

/** A refusal that only events record, which counts only while pods are lacking. */
export function refusalFromEvents(creator: KubeObject, state: ClusterState): Problem | undefined {
  const [event] = state.warnings(creator, /^FailedCreate$/);
  if (!event) return undefined;
  const since = time(event.firstTimestamp) ?? createdAt(event);
  return refusal(state.ownerOf(creator), event.message ?? '', since, state);
}

function refusedPods(workload: Workload, state: ClusterState): Problem | undefined {
  const subject = state.ownerOf(workload);
  const sets = workload.kind === 'Deployment' ? state.ownedBy<Workload>(subject, 'ReplicaSet') : [];
  for (const creator of [...sets.filter((set) => desiredPods(set) > 0), workload]) {
    const failure = condition(creator, 'ReplicaFailure', 'True');
    if (failure) return refusal(subject, failure.message ?? '', changedAt(creator, failure), state);
  }
  const existing = state.podsOf(subject).filter(isLive).length;
  const short = existing < desiredPods(workload) && availability(subject, state).serving < desiredPods(workload);
  // A DaemonSet whose first pod is refused may never get a status that says how many it wants.
  const uncounted = workload.kind === 'DaemonSet' && existing === 0 && !workload.status?.observedGeneration;
  return short || uncounted ? refusalFromEvents(workload, state) : undefined;
}

/** For each kind of refusal, the template fields whose change can bring it about. */
const REFUSED_FIELDS: [RegExp, RegExp][] = [
  [/quota|usage per|request ratio/, /\.resources\./],
  [/service ?account/i, /^spec\.serviceAccount/],
  [/PodSecurity/, /securityContext|^spec\.(host|volumes)/],
  [/PriorityClass/, /^spec\.priorityClassName/],
  [/RuntimeClass/, /^spec\.runtimeClassName/],
  [/denied.*(image|tag|registr)/i, /\.image$/],
];

function withRollback(problem: Problem, workload: Workload, state: ClusterState): Problem {
  const blamed = REFUSED_FIELDS.find(([message]) => message.test(problem.evidence[0] ?? ''))?.[1];
  return { ...problem, fix: blamed && rollbackFix(workload, { blamed, failing: [] }, state) };
}

function stalled(workload: Workload, state: ClusterState): Problem | undefined {
  const subject = refTo(workload);
  const { serving, wanted, text } = availability(subject, state);
  const { updatedReplicas = 0, replicas = 0 } = workload.status ?? {};
  const deadline = condition(workload, 'Progressing', 'False');
  if (!deadline && serving >= wanted) return undefined;
  const base = { subject, ...workloadHarm(subject, state), causes: [subject], identity: [templateOf(workload)?.spec] };
  const complete = serving >= wanted && updatedReplicas >= wanted && replicas <= wanted;
  if (deadline && !complete && !workload.spec?.paused) {
    const evidence = [describeCondition(deadline), `${updatedReplicas} of ${wanted} pods updated`];
    const since = changedAt(workload, deadline);
    return {
      ...base,
      reason: 'RolloutStuck',
      summary: 'its rollout has stopped making progress',
      evidence,
      since,
      waitMs: 0,
    };
  }
  const pods = state.podsOf(subject).filter(isLive);
  // Pods that exist speak for themselves.
  if (serving >= wanted || pods.length > serving || workload.spec?.paused) return undefined;
  const unavailable = condition(workload, 'Available', 'False');
  if (!unavailable && serving > 0) return undefined;
  const moments = [changedAt(workload, unavailable), revisionsOf(workload, state)[0]?.createdAt];
  const isNew = state.isWithin(createdAt(workload), MINUTE) || workload.status?.observedGeneration === undefined;
  const terminating = state.podsOf(subject).some(({ metadata }) => metadata.deletionTimestamp);
  return {
    ...base,
    reason: 'Unavailable',
    summary: 'it has fewer pods than it should',
    evidence: [text, ...(unavailable ? [describeCondition(unavailable)] : [])],
    since: Math.max(...moments.map((moment) => moment ?? 0)) || undefined,
    waitMs: 5 * MINUTE,
    minWaitMs: MINUTE,
    slow: true,
    // Only the condition says how long pods have been lacking, and a moment between two pods is normal.
    effectOnly: terminating || (!unavailable && !isNew),
  };
}

export const workloadRule = rule<Workload>([...ROLLING_KINDS, 'ReplicaSet'], (workload, state) => {
  if (workload.kind === 'ReplicaSet' && controllerOf(workload)?.kind === 'Deployment') return undefined;
  if (desiredPods(workload) === 0 && workload.kind !== 'DaemonSet') return undefined;
  if (workload.metadata.deletionTimestamp) return undefined;
  const refused = refusedPods(workload, state);
  if (refused) return withRollback(refused, workload, state);
  // The pods of a ReplicaSet that another controller runs, such as an Argo Rollout, count for that one.
  return state.ownerOf(workload).kind === workload.kind ? stalled(workload, state) : undefined;
});
