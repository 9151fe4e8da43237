import { and, desc, eq, gt, inArray, isNotNull, ne, or } from 'drizzle-orm';
import { type ObjectRef, refKey } from '../domain/kube.ts';
import type { Cleared } from '../gate/gate.ts';
import type { Database } from '../store/contract.ts';
import { type Proposal, proposals, runs } from '../store/schema.ts';
import { hasStatus } from './proposal.ts';

const MEMORY_MS = 30 * 86_400_000;

function remembered(targets: ObjectRef[]): ReturnType<typeof and> {
  return and(inArray(proposals.target, targets.map(refKey)), gt(proposals.expiresAt, new Date(Date.now() - MEMORY_MS)));
}

/** What came of recent changes to these objects in other conversations, newest first. */
export async function precedents(db: Database, targets: ObjectRef[], conversationId: string): Promise<Proposal[]> {
  if (targets.length === 0) return [];
  const rows = await db
    .select({ proposals })
    .from(proposals)
    .innerJoin(runs, eq(runs.id, proposals.runId))
    .where(
      and(
        remembered(targets),
        ne(runs.conversationId, conversationId),
        or(hasStatus('rejected', 'failed'), isNotNull(proposals.outcome)),
      ),
    )
    .orderBy(desc(runs.number))
    .limit(5);
  return rows.map((row) => row.proposals);
}

/** The proposal with which this very change was rejected, reverted or undone before, if there is one. */
export async function turnedDownBefore(db: Database, { preview }: Cleared): Promise<Proposal | undefined> {
  const earlier = await db
    .select()
    .from(proposals)
    .where(
      and(remembered([preview.target]), or(hasStatus('rejected'), inArray(proposals.outcome, ['reverted', 'undone']))),
    );
  // Two restarts differ only in their time.
  const essence = ({ changes }: Proposal['preview']): string =>
    changes.join('\n').replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, '');
  return earlier.find((proposal) => essence(proposal.preview) === essence(preview));
}
