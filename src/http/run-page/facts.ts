import type { ProposalJson } from '../api/approvals.ts';
import type { RunJson } from '../api/runs.ts';

/** What a run's events do not say, as it stood when the page was served. */
export interface PageFacts {
  name: string;
  run: RunJson;
  proposals: ProposalJson[];
}

export const LINK_CLOSED =
  "A link opens one run for about a day. For a new one, open the run under Runs in Countersign's App Home in Slack, or use: countersign runs <id>";
