export interface Timing {
  /** How long a proposal can be approved. */
  proposalMs: number;
  /** How long a change's result must hold before the card says so. */
  steadyMs: number;
  /** How long a change may take to show a result. */
  patienceMs: number;
  /** How long an applied change is watched. */
  watchMs: number;
  /** The pause between looks at a change with no result yet. */
  lookMs: number;
  /** The pause between searches for work that is due. */
  sweepMs: number;
  /** The pause between edits of one streaming Slack message. */
  streamMs: number;
  /** How soon another worker takes over from one that died. */
  leaseMs: number;
  /** How long a problem must stay healed to close its report. */
  healedMs: number;
  /** How long changes in a cluster are collected before the detectors run. */
  debounceMs: number;
  /** The pause between runs of the detectors while nothing changes. */
  scanMs: number;
  /** How long a cluster may be out of sight before that is announced. */
  outageMs: number;
  /** Replaces each detector's own waiting period. */
  graceMs?: number;
}

export const DEFAULT_TIMING: Timing = {
  proposalMs: 3_600_000,
  steadyMs: 10_000,
  patienceMs: 300_000,
  watchMs: 900_000,
  lookMs: 2000,
  sweepMs: 5000,
  streamMs: 1500,
  leaseMs: 15_000,
  healedMs: 600_000,
  debounceMs: 1000,
  scanMs: 10_000,
  outageMs: 60_000,
};
