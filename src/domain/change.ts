import type { ObjectRef } from './kube.ts';

export interface ToolCall {
  tool: string;
  input: Record<string, unknown>;
}

/** What a click needs: nothing more, a confirmation, or the object's name typed. */
export type Danger = 'none' | 'confirm' | 'type_name';

/** What a person is shown of a change. Everything in it is masked. */
export interface Preview {
  /** Imperative and short, without the target: "Roll back to revision 3". */
  title: string;
  target: ObjectRef;
  /** The changed lines in brief, each starting with `- `, `+ ` or two spaces of context. */
  changes: string[];
  /** The whole unified diff. */
  diff: string;
  /** API server warnings, and whatever would undo or block the change. */
  warnings: string[];
  danger: Danger;
  /** What goes with a destructive change. */
  casualties: string[];
  /** Cluster-scoped or RBAC: refused until an admin allows such writes. */
  privileged: boolean;
  /** Every namespace that the change touches beyond its target's. */
  namespaces?: string[];
  /** Further proposals that the card can offer, each at one click. */
  offers?: { label: string; call: ToolCall }[];
}

/** One look at the result of an applied change. */
export interface Verdict {
  /**
   * `done`: in effect, and there is no health to judge. `recovered`: the new generation is ready.
   * `waiting`: too early to say. `unchecked`: the cluster could not be read.
   */
  state: 'waiting' | 'done' | 'recovered' | 'not_recovered' | 'reverted' | 'unchecked';
  detail: string;
}
