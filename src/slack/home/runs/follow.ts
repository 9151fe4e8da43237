import type { ModalView } from '@slack/types';
import { eq, sql } from 'drizzle-orm';
import { type Access, requireRole } from '../../../access/roles.ts';
import { loadBatch } from '../../../approvals/batches.ts';
import { Refusal } from '../../../domain/errors.ts';
import { foldEvents } from '../../../domain/timeline.ts';
import { readEvents } from '../../../runs/event-log.ts';
import { runPageUrl } from '../../../runs/links.ts';
import { getRun, maySeeRun } from '../../../runs/queries.ts';
import { runModals } from '../../../store/schema.ts';
import { modal } from '../../blocks/layout.ts';
import type { Slack } from '../../context.ts';
import { slackErrorCode } from '../../directory.ts';
import { explain } from '../../explain.ts';
import { type Click, roleHolder } from '../../interactions.ts';
import { digestOf } from '../publish.ts';
import { threadUrl } from '../thread-links.ts';
import { runModal } from './modal.ts';

const CALLBACK_ID = 'run_modal';

/** Asks Slack to say when it is closed. */
function followed(view: ModalView): ModalView {
  return { ...view, callback_id: CALLBACK_ID, notify_on_close: true };
}

export async function loadRunModal(slack: Slack, access: Access, runId: string): Promise<ModalView> {
  const { core } = slack;
  requireRole(access);
  const batch = await loadBatch(core.db, runId, access.view);
  if (batch.proposals.length > 0 && !maySeeRun(access, batch.run)) return followed(runModal(batch));
  const run = await getRun(core, access, runId);
  const [events, thread] = await Promise.all([readEvents(core.db, runId), threadUrl(slack, access, run)]);
  const shown = { timeline: foldEvents(events), pageUrl: runPageUrl(core, runId), threadUrl: thread };
  return followed(runModal({ run, proposals: batch.proposals, shown }));
}

/** From now on the modal follows the run, starting with whatever happened while it was opening. */
export async function follow({ core }: Slack, open: typeof runModals.$inferInsert): Promise<void> {
  await core.db
    .insert(runModals)
    .values(open)
    .onConflictDoUpdate({ target: runModals.viewId, set: { ...open, openedAt: sql`now()` } });
  await core.signals.send(core.db, 'run', open.runId);
}

export async function openRun(slack: Slack, { access, body }: Click, runId: string): Promise<void> {
  const view = await loadRunModal(slack, access, runId);
  const opened = await slack.web.views.open({ trigger_id: body.trigger_id, view });
  await follow(slack, { viewId: opened.view?.id ?? '', person: access.actor.id, runId, digest: digestOf(view) });
}

async function forget({ core }: Slack, viewId: string): Promise<void> {
  await core.db.delete(runModals).where(eq(runModals.viewId, viewId));
}

/** Says whether that took a call to Slack. */
export async function updateRunModal(slack: Slack, open: typeof runModals.$inferSelect): Promise<boolean> {
  const { viewId, person, runId } = open;
  const view = await roleHolder(slack, person)
    .then((access) => loadRunModal(slack, access, runId))
    .catch(async (error: unknown) => {
      if (!(error instanceof Refusal)) throw error;
      return followed(modal('Run', (await explain(slack, person, error)).blocks));
    });
  const digest = digestOf(view);
  if (digest === open.digest) return false;
  const stillOpen = eq(runModals.viewId, viewId);
  if ((await slack.core.db.$count(runModals, stillOpen)) === 0) return false;
  try {
    await slack.web.views.update({ view_id: viewId, view });
    await slack.core.db.update(runModals).set({ digest }).where(stillOpen);
  } catch (error) {
    if (slackErrorCode(error) !== 'not_found') throw error;
    await forget(slack, viewId);
  }
  return true;
}

export function registerRunModals(slack: Slack): void {
  slack.bolt.view({ callback_id: CALLBACK_ID, type: 'view_closed' }, async ({ ack, view }) => {
    await forget(slack, view.id);
    await ack();
  });
}
