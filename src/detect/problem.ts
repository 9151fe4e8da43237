import type { Fix, Severity } from '../domain/finding.ts';
import type { KubeObject, ObjectRef } from '../domain/kube.ts';
import type { ClusterState } from './state.ts';

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;

/** An object within one cluster. */
export type Ref = Omit<ObjectRef, 'cluster'>;

/** The container whose log tells why it fails. */
export interface LogSource {
  namespace: string;
  pod: string;
  container: string;
  previous: boolean;
}

/** What one rule sees on one object, unmasked, before problems with one cause are folded into a finding. */
export interface Problem {
  subject: Ref;
  reason: string;
  severity: Severity;
  summary: string;
  evidence: string[];
  /** What tells this cause from another of the same reason: no counters, times or pod names. */
  identity: unknown[];
  /** Epoch milliseconds. Without it there is nothing to wait for. */
  since?: number;
  /** How long the problem must last to be a finding. */
  waitMs: number;
  /** The part of the wait that no grace waives, for states that every healthy object passes through. */
  minWaitMs?: number;
  /** Nothing is reported wrong: only its duration makes this a problem. */
  slow?: boolean;
  /** Objects whose own problem, if they have one, explains this one. */
  causes?: Ref[];
  /** Worth telling only as the effect of one of its causes. */
  effectOnly?: boolean;
  /** Another version of the same workload speaks before this one. */
  yields?: boolean;
  /** Problems of one namespace with the same value have one cause. */
  sharedCause?: string;
  impact?: string;
  /** Other objects that are hit. */
  affected?: Ref[];
  /** Workloads that this problem keeps from something they need, which explains their failing. */
  cutsOff?: Ref[];
  logs?: LogSource;
  fix?: Fix;
}

/** Whether a problem has outlasted its waiting period, or the grace that replaces it. */
export function hasLasted({ since, waitMs, minWaitMs = 0, reason }: Problem, now: number, graceMs?: number): boolean {
  const wait = Math.max(graceMs ?? waitMs, minWaitMs);
  // A cluster's clock may run ahead of ours, but a deletion that is due in the future is not late.
  return since === undefined || now - since >= wait || (wait === 0 && reason !== 'StuckTerminating');
}

export interface Rule {
  kinds(state: ClusterState): string[];
  check(object: KubeObject, state: ClusterState): Problem | Problem[] | undefined;
}

export function rule<T extends KubeObject>(
  kinds: string[] | Rule['kinds'],
  check: (object: T, state: ClusterState) => Problem | Problem[] | undefined,
): Rule {
  return {
    kinds: (state) => (Array.isArray(kinds) ? kinds : kinds(state)),
    check: (object, state) => check(object as T, state),
  };
}

export function refTo({ kind, metadata }: KubeObject): Ref {
  return { kind, namespace: metadata.namespace, name: metadata.name };
}

export function keyOf({ kind, namespace, name }: Ref): string {
  return `${kind}/${namespace ?? ''}/${name}`;
}

export function uniqueRefs<T extends Ref>(refs: T[]): T[] {
  return [...new Map(refs.map((ref) => [keyOf(ref), ref])).values()];
}
