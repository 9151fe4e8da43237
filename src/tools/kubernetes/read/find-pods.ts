import type { ClusterView } from '../../../cluster/contract.ts';
import { POD } from '../../../cluster/kinds.ts';
import { failingContainer, lastTermination, type Pod, podStatus } from '../../../cluster/pod-status.ts';
import { formatSelector, type LabelSelector, type Labels } from '../../../cluster/selector.ts';
import { Refusal } from '../../../domain/errors.ts';
import { describeRef, type KubeObject, refOf } from '../../../domain/kube.ts';
import { findObject, locate, missing, resolveKind, visitAll } from './lookup.ts';

const KINDS_WITH_LOGS = ['Pod', 'Deployment', 'StatefulSet', 'DaemonSet', 'CronJob', 'Job'];

async function findSubject(cluster: ClusterView, typed: string, given: string | undefined): Promise<KubeObject> {
  const { name, namespace, type: named } = await locate(cluster, typed, given);
  let failure: unknown;
  for (const type of named ? [named] : await Promise.all(KINDS_WITH_LOGS.map((kind) => resolveKind(cluster, kind)))) {
    try {
      const object = await findObject(cluster, type, name, namespace);
      if (object) return object;
    } catch (error) {
      if (!(error instanceof Refusal && error.code === 'forbidden')) throw error;
      failure ??= error;
    }
  }
  throw failure ?? missing(cluster, named ? named.kind : 'Pod or workload', name, namespace);
}

function newestFirst(a: KubeObject, b: KubeObject): number {
  return (b.metadata.creationTimestamp ?? '').localeCompare(a.metadata.creationTimestamp ?? '');
}

async function podsOf(cluster: ClusterView, owner: KubeObject): Promise<Pod[]> {
  const { namespace, uid } = owner.metadata;
  if (owner.kind === 'Pod') return [owner as Pod];
  if (owner.kind === 'CronJob') {
    const jobs: KubeObject[] = [];
    await visitAll(cluster, await resolveKind(cluster, 'jobs.batch'), { namespace }, (job) => {
      if (job.metadata.ownerReferences?.some((reference) => reference.uid === uid)) jobs.push(job);
    });
    const [latest] = jobs.sort(newestFirst);
    return latest ? podsOf(cluster, latest) : [];
  }
  const { selector = {} } = (owner.spec ?? {}) as { selector?: LabelSelector };
  const isPlainMap = !selector.matchLabels && !selector.matchExpressions;
  const labelSelector = formatSelector(isPlainMap ? { matchLabels: selector as Labels } : selector);
  const pods: Pod[] = [];
  if (labelSelector) await visitAll<Pod>(cluster, POD, { namespace, labelSelector }, (pod) => pods.push(pod));
  return pods;
}

/** How likely a pod's log is to show a fault. */
function interest(pod: Pod): number {
  if (pod.metadata.deletionTimestamp || pod.status?.reason === 'Evicted') return 0;
  const failing = failingContainer(pod);
  if (failing && lastTermination(failing.status)) return 5;
  if (failing?.status.state?.running) return 4;
  const { healthy, restarts } = podStatus(pod);
  if (!healthy) return 1;
  return restarts > 0 ? 3 : 2;
}

/** The named pod, or the pods of the named workload with the most telling first. */
export async function findPods(
  cluster: ClusterView,
  name: string,
  namespace: string | undefined,
): Promise<[Pod, ...Pod[]]> {
  const subject = await findSubject(cluster, name, namespace);
  const [first, ...others] = (await podsOf(cluster, subject)).sort(
    (a, b) => interest(b) - interest(a) || newestFirst(a, b),
  );
  if (first) return [first, ...others];
  throw new Refusal(
    'not_found',
    `${describeRef(refOf(cluster.name, subject))} has no pods, so no logs. Its events may say why.`,
  );
}
