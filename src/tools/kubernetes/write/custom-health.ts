import type { Address } from '../../../cluster/contract.ts';
import { snapshotOf } from '../../../cluster/snapshot.ts';
import { conditionsOf, describeCondition } from '../../../detect/objects.ts';
import { customResourceRule } from '../../../detect/rules/custom-resources.ts';
import { ClusterState } from '../../../detect/state.ts';
import type { Verdict } from '../../../domain/change.ts';
import type { KubeObject } from '../../../domain/kube.ts';
import { field } from './fields.ts';

const READINESS = ['Ready', 'Available', 'Healthy'];

export const NOT_SEEN: Verdict = { state: 'waiting', detail: 'The controller has not seen the change yet' };

/** What a custom resource says of itself. `isNews` is false while its status is still the one from before the write. */
export function customHealth({ type }: Address, live: KubeObject, isNews: boolean): Verdict {
  if (['spec.suspend', 'spec.paused'].some((dotted) => field(live, dotted) === true)) {
    return { state: 'done', detail: 'The change is in effect, but the resource is suspended' };
  }
  const readiness = conditionsOf(live).find((condition) => READINESS.includes(condition.type));
  const observed = Number(readiness?.observedGeneration ?? field(live, 'status.observedGeneration') ?? Number.NaN);
  // Without the subresource, each write to the status is a generation too, which the controller can never have seen.
  const tellsGeneration = type.subresources.includes('status') && !Number.isNaN(observed);
  if (tellsGeneration && observed < (live.metadata.generation ?? 0)) return NOT_SEEN;

  const [problem] = [customResourceRule.check(live, new ClusterState(snapshotOf('', []), Date.now())) ?? []].flat();
  if (problem) {
    const detail = `It ${isNews ? '' : 'still '}reports ${problem.evidence[0]}`;
    return { state: isNews && !problem.slow ? 'not_recovered' : 'waiting', detail };
  }
  const ready =
    (readiness?.status === 'True' && describeCondition(readiness)) ||
    (field(live, 'status.health.status') === 'Healthy' && 'health=Healthy');
  if (!ready) return { state: 'done', detail: 'The change is in effect. It does not report being ready or failing' };
  return isNews || tellsGeneration
    ? { state: 'recovered', detail: `It reports ${ready}` }
    : { state: 'done', detail: `The change is in effect. As before it, the resource reports ${ready}` };
}
