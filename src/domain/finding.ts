import type { ToolCall } from './change.ts';
import type { ObjectRef } from './kube.ts';

export type Severity = 'critical' | 'warning' | 'info';

/** A change that a rule is sure of, as a call to a write tool. */
export interface Fix extends ToolCall {
  summary: string;
}

/** One cause, on the object a person would fix. Its text is masked. */
export interface Finding extends ObjectRef {
  /** A stable CamelCase word, such as `OOMKilled`. */
  reason: string;
  severity: Severity;
  summary: string;
  evidence: string[];
  /** Who or what is hit: "0 of 3 pods ready; Service checkout has no endpoints". */
  impact?: string;
  /** ISO time at which the fault began, where known. */
  since?: string;
  /** The subject's labels, for routing and muting. */
  labels?: Record<string, string>;
  /** Changes only when the evidence does: counters, times and pod names are left out of it. */
  fingerprint: string;
  fix?: Fix;
}

/** Something that could not be looked at, and so is neither healthy nor missing. */
export interface Unchecked {
  kind: string;
  namespace?: string;
  reason: string;
}
