import type { Core } from '../agents/core.ts';
import { applyBatch } from '../approvals/apply.ts';
import { requireRun } from '../approvals/proposal.ts';
import { watchBatch } from '../approvals/watch.ts';
import { workOnConversation } from '../runs/execute.ts';
import { continueFromOutcome } from '../runs/outcomes.ts';

/** Runs mostly wait for the model, so many fit in one process. */
const CONCURRENT_RUNS = 200;
const CONCURRENT_BATCHES = 20;

async function followUp(core: Core, runId: string): Promise<void> {
  await core.leases.withLease(`feedback:${runId}`, async () => {
    const run = await requireRun(core.db, runId);
    const nextLook = await watchBatch(core, run);
    await continueFromOutcome(core, run);
    if (nextLook) await core.queues.add('feedback', runId, { delayMs: Math.max(0, nextLook - Date.now()) });
  });
}

export function startWorkers(core: Core, shutdown: AbortSignal): void {
  core.queues.work('analyse', CONCURRENT_RUNS, ({ id }) => workOnConversation(core, id, shutdown));
  core.queues.work('act', CONCURRENT_BATCHES, ({ id }) => applyBatch(core, id));
  core.queues.work('feedback', CONCURRENT_BATCHES, ({ id }) => followUp(core, id));
}
