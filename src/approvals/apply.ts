import { and, eq, isNotNull, ne, sql } from 'drizzle-orm';
import type { Core } from '../agents/core.ts';
import { describeError, Refusal } from '../domain/errors.ts';
import { type Cleared, observerOf, passGate } from '../gate/gate.ts';
import type { Database, Lease } from '../store/contract.ts';
import { enqueue } from '../store/enqueue.ts';
import { touch } from '../store/outbox.ts';
import { type Proposal, proposals } from '../store/schema.ts';
import { PreconditionFailed } from '../tools/contract.ts';
import { announce } from './announce.ts';
import { authorise } from './authorisation.ts';
import {
  hasStatus,
  IN_FLIGHT,
  move,
  type PlacedRun,
  previewColumns,
  proposalsOf,
  requireRun,
  type Transition,
  unseal,
} from './proposal.ts';

/** An object that is written to this often between a preview and the write is too busy to change safely. */
const MAX_SENDS = 8;

interface Work {
  core: Core;
  run: PlacedRun;
  lease: Lease;
}

/** Applies a run's approved proposals in order. Safe to call at any time, from any number of workers. */
export async function applyBatch(core: Core, runId: string): Promise<void> {
  await core.leases.withLease(`batch:${runId}`, async (lease) => {
    const work = { core, lease, run: await requireRun(core.db, runId) };
    for (;;) {
      const waiting = await proposalsOf(core.db, runId, hasStatus(...IN_FLIGHT));
      const next = waiting.find(({ status }) => status === 'applying') ?? waiting[0];
      if (!next) return;
      await applyOne(work, next);
      await enqueue(core, 'feedback', runId);
    }
  });
}

async function applyOne(work: Work, approved: Proposal): Promise<void> {
  const { core, run, lease } = work;
  let proposal: Proposal | undefined = approved;
  let problem = 'The object kept changing.';

  for (let sends = 0; proposal; sends++) {
    if (proposal.status === 'applying' && (await settle(work, proposal))) return;
    if (sends === MAX_SENDS) return stop(work, proposal, { to: { status: 'failed', detail: problem } });

    const stored = unseal(core, proposal);
    let cleared: Cleared;
    try {
      cleared = await passGate(core, run, stored, lease.signal);
      cleared.context = await authorise(core, run.asker, proposal, cleared);
    } catch (error) {
      lease.signal.throwIfAborted();
      // A write that was cut off may have landed since it was last looked for.
      if (proposal.status === 'applying' && (await settle(work, proposal))) return;
      return stop(work, proposal, { to: { status: 'failed', detail: describeError(error) } });
    }
    if (cleared.fingerprint !== stored.fingerprint) {
      if (proposal.status === 'applying' && (await settle(work, proposal))) return;
      return offerAgain(work, proposal, cleared);
    }

    // The claim and the precondition are stored first, so that whoever takes over can tell what happened.
    const from: Proposal = proposal;
    const { sealed } = previewColumns(core, cleared);
    proposal = await fenced(work, (tx) =>
      move(core, tx, from, { to: { status: 'applying', sealed, appliedAt: new Date() } }),
    );
    if (!proposal) return;
    let receipt: unknown;
    try {
      receipt = await cleared.writer.apply(cleared.request, cleared.basis, cleared.context);
    } catch (error) {
      lease.signal.throwIfAborted();
      if (error instanceof Refusal) return stop(work, proposal, { to: { status: 'failed', detail: error.message } });
      if (!(error instanceof PreconditionFailed)) {
        problem = describeError(error);
      } else if (sends > 0 || approved.status === 'approved') {
        const unsent: Proposal = proposal;
        proposal = await fenced(work, (tx) =>
          move(core, tx, unsent, { to: { status: 'approved' }, action: 'conflicted' }),
        );
      }
      continue;
    }
    return markApplied(work, proposal, receipt);
  }
}

function fenced<T>({ core, lease }: Work, change: (tx: Database) => Promise<T>): Promise<T> {
  return core.db.transaction(async (tx) => {
    await lease.assertHeld(tx);
    return change(tx);
  });
}

/** Ends a write that was cut off, unless the cluster shows that it did not take place. */
async function settle(work: Work, proposal: Proposal): Promise<boolean> {
  const { core, run, lease } = work;
  const stored = unseal(core, proposal);
  let detail = 'The write was cut off, and there is no telling whether it took place. Check before trying again.';
  let found: Awaited<ReturnType<Cleared['writer']['settle']>> = 'unknown';
  try {
    const { writer, context } = observerOf(core, run, stored, lease.signal);
    found = await writer.settle(stored.request, stored.basis, context);
  } catch (error) {
    // The sweeper brings it back for as long as the cluster may still answer.
    if (lease.signal.aborted || Date.now() - Number(proposal.appliedAt) < core.timing.patienceMs) throw error;
    detail = `${detail} ${describeError(error)}`;
  }
  if (found === 'not_applied') return false;
  if (found === 'unknown') await stop(work, proposal, { to: { status: 'unknown', detail } });
  else await markApplied(work, proposal, found.receipt);
  return true;
}

async function markApplied(work: Work, proposal: Proposal, receipt: unknown): Promise<void> {
  const { core, run, lease } = work;
  const stored = unseal(core, proposal);
  const { writer } = observerOf(core, run, stored, lease.signal);
  const now = new Date();
  await fenced(work, async (tx) => {
    await move(core, tx, proposal, {
      to: {
        status: 'applied',
        sealed: core.cipher.seal({ ...stored, receipt }),
        undoable: writer.undo(stored.request, receipt) !== undefined,
        appliedAt: now,
        nextLookAt: now,
      },
      audit: { asker: run.asker, agent: run.agent, diff: proposal.preview.diff },
    });
    // From here on this change answers for the object, so an earlier one must not take it for a revert or a relapse.
    // A call that returns a result sets no object's state, and each result must reach the agent.
    const superseded = writer.output
      ? []
      : await tx
          .update(proposals)
          .set({ nextLookAt: null, outcome: sql`coalesce(${proposals.outcome}, 'superseded')` })
          .where(
            and(eq(proposals.target, proposal.target), ne(proposals.id, proposal.id), isNotNull(proposals.nextLookAt)),
          )
          .returning({ runId: proposals.runId });
    const undone = proposal.undoOf
      ? await tx
          .update(proposals)
          .set({ outcome: 'undone', undoable: false, detail: '' })
          .where(eq(proposals.id, proposal.undoOf))
          .returning({ runId: proposals.runId })
      : [];
    for (const { runId } of [...superseded, ...undone]) await touch(core, tx, 'batch', runId);
  });
}

function offerAgain(work: Work, proposal: Proposal, cleared: Cleared): Promise<void> {
  const columns = previewColumns(work.core, cleared);
  const detail = 'Not applied: the object changed after this was shown. This is the new diff.';
  return stop(work, proposal, {
    to: { ...columns, status: 'pending', revision: proposal.revision + 1, detail },
    action: 'stale',
    audit: { diff: columns.preview.diff },
  });
}

/** Records that a change did not go through, and holds back the approved ones behind it. */
async function stop(work: Work, proposal: Proposal, transition: Transition): Promise<void> {
  const { core, run } = work;
  const news = transition.to.status === 'pending' ? null : 'due';
  await fenced(work, async (tx) => {
    const stopped = await move(core, tx, proposal, { ...transition, to: { ...transition.to, news } });
    if (!stopped) return;
    await announce(core, tx, run, stopped);
    const detail = `Not tried, because change ${proposal.position + 1} did not go through.`;
    for (const later of await proposalsOf(tx, run.id, hasStatus('approved'))) {
      await move(core, tx, later, { to: { status: 'skipped', detail, news } });
    }
  });
}
