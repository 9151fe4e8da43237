import { inArray } from 'drizzle-orm';
import { type Access, NeedsAdmin } from '../access/roles.ts';
import type { Core } from '../agents/core.ts';
import { Refusal } from '../domain/errors.ts';
import { includesNamespace } from '../domain/reach.ts';
import { clip } from '../domain/text.ts';
import { passGate } from '../gate/gate.ts';
import { enqueue } from '../store/enqueue.ts';
import { decisions, type Proposal, proposals } from '../store/schema.ts';
import {
  describeProposal,
  move,
  previewColumns,
  REFRESHABLE,
  requireProposal,
  requireRun,
  unseal,
} from './proposal.ts';

export const MAX_REJECT_REASON_CHARS = 1000;

/** A proposal as a person saw it. */
export interface Shown {
  id: string;
  revision: number;
}

export interface DecisionRequest {
  proposals: Shown[];
  choice: 'approve' | 'reject';
  /** Why it was rejected, for the agent. */
  reason?: string;
  /** The person confirmed the destructive changes among them. */
  confirmed?: boolean;
  typedName?: string;
}

export function mayDecide(access: Access, proposal: Proposal): boolean {
  return includesNamespace(access.approve, proposal.namespace);
}

export function requireApprover(access: Access, proposal: Proposal): void {
  if (mayDecide(access, proposal)) return;
  const where = proposal.namespace ? `namespace ${proposal.namespace}` : 'the whole cluster';
  throw new NeedsAdmin(`Only an approver for ${where} can decide this, so nothing was changed.`);
}

/** Whether Approve all takes it. */
export function joinsApproveAll({ status, preview }: Proposal): boolean {
  return status === 'pending' && preview.danger !== 'type_name';
}

function checkApproval(proposal: Proposal, { proposals: all, confirmed, typedName }: DecisionRequest): void {
  const { danger, target } = proposal.preview;
  const what = describeProposal(proposal);
  if (proposal.expiresAt <= new Date()) throw new Refusal('conflict', `"${what}" has expired. Refresh it first.`);
  if (danger === 'confirm' && !confirmed)
    throw new Refusal('invalid', `"${what}" is destructive. Confirm it to approve.`);
  if (danger !== 'type_name') return;
  if (all.length > 1) throw new Refusal('invalid', `"${what}" must be approved on its own, with its name typed.`);
  if (typedName?.trim().toLowerCase() !== target.name.toLowerCase()) {
    const message = `Type the name ${target.name} to approve this.`;
    throw new Refusal('invalid', message, [{ path: 'typedName', message }]);
  }
}

/** Records one person's decision on what they were shown. Those already decided by someone else are left as they are. */
export async function decide(core: Core, access: Access, request: DecisionRequest): Promise<Proposal[]> {
  const approve = request.choice === 'approve';
  const ids = request.proposals.map(({ id }) => id);
  const decided = await core.db.transaction(async (tx) => {
    const rows = await tx
      .select()
      .from(proposals)
      .where(inArray(proposals.id, ids))
      .orderBy(proposals.id)
      .for('update');
    const missing = ids.find((id) => !rows.some((row) => row.id === id));
    if (missing) await requireProposal(tx, missing);
    for (const row of rows) requireApprover(access, row);
    const open = rows.filter(({ status }) => status === 'pending');
    if (open.length === 0) {
      const statuses = [...new Set(rows.map(({ status }) => status))].join(' or ');
      throw new Refusal('conflict', `Nothing waits for a decision here: it is already ${statuses || 'decided'}.`);
    }

    const moved: Proposal[] = [];
    for (const proposal of open) {
      const { id, revision } = proposal;
      if (!request.proposals.some((shown) => shown.id === id && shown.revision === revision)) {
        throw new Refusal(
          'conflict',
          `"${describeProposal(proposal)}" has a newer diff than the one you saw. Review it.`,
        );
      }
      if (approve) checkApproval(proposal, request);
      await tx.insert(decisions).values({ proposalId: id, revision, person: access.actor.id, choice: request.choice });
      const detail = clip(request.reason?.trim() ?? '', MAX_REJECT_REASON_CHARS);
      const to: Partial<Proposal> = approve ? { status: 'approved' } : { status: 'rejected', detail, news: 'due' };
      moved.push((await move(core, tx, proposal, { to, actor: access.actor })) as Proposal);
    }
    return moved;
  });
  for (const runId of new Set(decided.map((proposal) => proposal.runId))) {
    await enqueue(core, approve ? 'act' : 'feedback', runId);
  }
  return decided.sort((a, b) => a.position - b.position);
}

/** Previews a lapsed proposal against the cluster as it is now, and offers it again. */
export async function refresh(core: Core, access: Access, id: string): Promise<Proposal> {
  const proposal = await requireProposal(core.db, id);
  if (!includesNamespace(access.view, proposal.namespace)) {
    throw new NeedsAdmin('You need a role that covers this change to refresh it.');
  }
  const lapsed = proposal.status === 'pending' && proposal.expiresAt <= new Date();
  if (!lapsed && !REFRESHABLE.includes(proposal.status)) {
    throw new Refusal('conflict', `It is ${proposal.status}, so there is nothing to refresh.`);
  }
  const run = await requireRun(core.db, proposal.runId);
  const cleared = await passGate(core, run, unseal(core, proposal));
  const to = {
    ...previewColumns(core, cleared),
    status: 'pending',
    revision: proposal.revision + 1,
    news: null,
  } as const;
  const moved = await core.db.transaction((tx) =>
    move(core, tx, proposal, { to, action: 'refreshed', actor: access.actor, audit: { diff: to.preview.diff } }),
  );
  return moved ?? requireProposal(core.db, id);
}
