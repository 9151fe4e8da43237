import type { KubeObject } from '../../domain/kube.ts';
import {
  addTo,
  type Condition,
  changedAt,
  conditionsOf,
  controllerOf,
  describeCondition,
  ROLLING_KINDS,
} from '../objects.ts';
import { keyOf, MINUTE, type Ref, refTo, rule } from '../problem.ts';
import { type ClusterState, describeEvent } from '../state.ts';
import { ROUTE_KINDS } from './routes.ts';

const SHOULD_BE_TRUE = /^(Ready|Available|Healthy|Synced|Programmed|Accepted|Reconciled|Succeeded)$/;
const SHOULD_BE_FALSE = /^(Stalled|Degraded|Failed|NotReady|\w*Error)$/;
const IDLE_REASON =
  /^(Completed|PodCompleted|Succeeded|Finished|Suspended|Paused|ReconcilePaused|Hibernat\w+|Stopped|Disabled|ScaledToZero|NoTraffic)$/i;
const UNDER_WAY = /Progressing|Reconciling|Pending|Creating|Provisioning|Issuing|InProgress|Initializing|Running/i;
const BAD_PHASE = /^(Failed|Failure|Error|Errored|Degraded|Unhealthy)$/i;

interface CustomResource extends KubeObject {
  spec?: Record<string, unknown>;
  status?: { phase?: unknown; state?: unknown; message?: unknown; health?: { status?: unknown; message?: string } };
}

/** What the resource says is wrong with it, most telling first. */
function complaints(object: CustomResource): Condition[] {
  const conditions = conditionsOf(object);
  const ready = conditions.find(({ type }) => type === 'Ready')?.status === 'True';
  const bad = conditions.filter(({ type, status }) => {
    if (SHOULD_BE_FALSE.test(type)) return status === 'True';
    if (type === 'Ready') return status !== 'True';
    return SHOULD_BE_TRUE.test(type) && status === 'False' && (!ready || type === 'Synced');
  });
  const { phase, state, health, message } = object.status ?? {};
  const words = Object.entries(ready ? {} : { phase, state, health: health?.status })
    .filter(([, value]) => typeof value === 'string' && BAD_PHASE.test(value))
    .map(([type, value]) => ({
      type,
      status: String(value),
      message: typeof message === 'string' ? message : health?.message,
    }));
  return [
    ...bad.filter(({ status }) => status !== 'Unknown'),
    ...words,
    ...bad.filter(({ status }) => status === 'Unknown'),
  ];
}

/** What `spec.issuerRef`, `spec.sourceRef` and the like point to. */
export function referencesOf({ metadata, spec }: KubeObject): Ref[] {
  return Object.entries(spec ?? {}).flatMap(([field, value]) => {
    if (!field.endsWith('Ref') || typeof value?.kind !== 'string' || typeof value.name !== 'string') return [];
    const namespace = value.kind.startsWith('Cluster') ? undefined : (value.namespace ?? metadata.namespace);
    return { kind: value.kind, namespace, name: value.name };
  });
}

/** The workloads that an operator runs for a resource. */
export function workloadsOwnedBy(owner: Ref, state: ClusterState): Ref[] {
  const owned = state.memo('workloads by owner', () => {
    const byOwner = new Map<string, Ref[]>();
    for (const kind of [...ROLLING_KINDS, 'Job']) {
      state.each(kind, (workload) => {
        const controller = controllerOf(workload);
        if (controller)
          addTo(byOwner, keyOf({ ...controller, namespace: workload.metadata.namespace }), refTo(workload));
      });
    }
    return byOwner;
  });
  return owned.get(keyOf(owner)) ?? [];
}

export const customResourceRule = rule<CustomResource>(
  (state) => state.customKinds().filter((kind) => !ROUTE_KINDS.includes(kind)),
  (object, state) => {
    if (object.metadata.deletionTimestamp || object.spec?.suspend === true || object.spec?.paused === true)
      return undefined;
    const said = complaints(object);
    const [first] = said;
    if (!first || IDLE_REASON.test(first.reason ?? '')) return undefined;
    const subject = refTo(object);
    const controller = controllerOf(object);
    const parent = controller && { kind: controller.kind, namespace: subject.namespace, name: controller.name };
    const slow =
      first.status === 'Unknown' ||
      (UNDER_WAY.test(first.reason ?? '') && !/Fail|Error|Exceeded/i.test(first.reason ?? ''));
    return {
      subject,
      reason: 'NotReady',
      severity: 'warning',
      summary: `it reports ${first.type}=${first.status}${first.reason ? ` (${first.reason})` : ''}`,
      evidence: [...said.slice(0, 3).map(describeCondition), ...state.warnings(object).slice(0, 1).map(describeEvent)],
      identity: [first.type, first.reason, object.metadata.generation],
      since: changedAt(object, first),
      waitMs: (slow ? 15 : 5) * MINUTE,
      slow,
      causes: [subject, ...workloadsOwnedBy(subject, state), ...referencesOf(object), ...(parent ? [parent] : [])],
      // A failed attempt that its healthy owner has since replaced is history.
      effectOnly:
        !!parent &&
        conditionsOf(state.get(parent) ?? {}).some(({ type, status }) => type === 'Ready' && status === 'True'),
    };
  },
);
