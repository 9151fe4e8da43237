import { and, eq, notInArray } from 'drizzle-orm';
import { type Access, NeedsAdmin } from '../access/roles.ts';
import type { Core } from '../agents/core.ts';
import { storeBatch } from '../approvals/draft.ts';
import { describeProposal, requireProposal, requireRun, unseal } from '../approvals/proposal.ts';
import { Refusal } from '../domain/errors.ts';
import { newId } from '../domain/ids.ts';
import { includesNamespace } from '../domain/reach.ts';
import { observerOf, passGate } from '../gate/gate.ts';
import { type Proposal, proposals } from '../store/schema.ts';
import { appendEvents } from './event-log.ts';
import { insertRun } from './start.ts';

/** Proposes the reverse of an applied change, as a batch of its own in the same conversation. */
export async function proposeUndo(core: Core, access: Access, id: string): Promise<Proposal> {
  const original = await requireProposal(core.db, id);
  if (!includesNamespace(access.view, original.namespace)) {
    throw new NeedsAdmin('You need a role that covers this change to propose undoing it.');
  }
  const { conversationId, agent, cluster, namespaces, channel } = await requireRun(core.db, original.runId);
  const run = { id: newId('run'), agent, cluster, namespaces, asker: access.actor.id };
  const caller = { ...run, channel };
  const stored = unseal(core, original);
  const request = original.undoable && observerOf(core, caller, stored).writer.undo(stored.request, stored.receipt);
  if (!request)
    throw new Refusal('conflict', 'This change cannot be undone: no reverse change would truly restore it.');
  const cleared = await passGate(core, caller, { tools: stored.tools, request });
  const reason = `Undoes "${describeProposal(original)}".`;

  return core.db.transaction(async (tx) => {
    await tx.select().from(proposals).where(eq(proposals.id, id)).for('update');
    const [open] = await tx
      .select()
      .from(proposals)
      .where(
        and(
          eq(proposals.target, original.target),
          eq(proposals.undoOf, id),
          notInArray(proposals.status, ['rejected', 'expired', 'withdrawn', 'failed']),
        ),
      );
    if (open) throw new Refusal('conflict', 'Undoing this is already proposed. Its card is in the thread.');
    await insertRun(core, tx, {
      ...run,
      conversationId,
      trigger: 'undo',
      prompt: reason,
      status: 'completed',
      madeBy: 'rules',
      endedAt: new Date(),
    });
    const [undo] = (await storeBatch(core, tx, caller, [{ ...cleared, reason, grantedBy: undefined }], id)) as [
      Proposal,
    ];
    await appendEvents(core, tx, run.id, [
      { type: 'proposal', payload: { id: undo.id, reason, preview: undo.preview } },
      { type: 'done', payload: { status: 'completed', answer: reason, made_by: 'rules', duration_ms: 0, tokens: 0 } },
    ]);
    return undo;
  });
}
