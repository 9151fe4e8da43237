import { record } from '../access/audit.ts';
import { type Access, NeedsAdmin, requireRole } from '../access/roles.ts';
import { changeSetting } from '../agents/administer.ts';
import type { Core } from '../agents/core.ts';
import { Refusal } from '../domain/errors.ts';
import { digest } from '../domain/ids.ts';
import { toResourceName } from '../domain/names.ts';
import { coversNamespaces } from '../domain/reach.ts';
import type { Setting } from '../domain/settings.ts';
import { formatDuration } from '../domain/text.ts';
import type { Report } from '../store/schema.ts';
import { describeReport, editReport, type Ledger } from './report.ts';
import { loadViews } from './view.ts';

const MAX_SNOOZE_MS = 30 * 86_400_000;

export function requireSight(access: Access, { namespaces }: Report): void {
  requireRole(access);
  if (!coversNamespaces(access.view, namespaces ?? '*'))
    throw new NeedsAdmin('That report is outside your workspaces.');
}

export function requireSay(access: Access, { namespaces }: Report): void {
  if (coversNamespaces(access.approve, namespaces ?? '*')) return;
  const where = namespaces ? `namespace ${namespaces.join(' and ')}` : 'the whole cluster';
  throw new NeedsAdmin(`Only an approver for ${where} can do that to this report.`);
}

function requireOpen({ state }: Report): void {
  if (state !== 'open') throw new Refusal('conflict', `This report is already ${state}. Replay opens it again.`);
}

function act(
  core: Core,
  access: Access,
  id: string,
  action: string,
  change: (ledger: Ledger, report: Report) => Promise<Report>,
): Promise<Report> {
  return editReport(core, id, async (ledger, report) => {
    requireSight(access, report);
    const changed = await change(ledger, report);
    await record(ledger.tx, access.actor, {
      action: `report.${action}`,
      subject: describeReport(report),
      cluster: report.cluster,
      detail: { report: id, until: changed.snoozedUntil?.toISOString() },
    });
    return changed;
  });
}

/** An ignored report never reopens by itself; a solved one does when its problem returns. */
export function closeReport(core: Core, access: Access, id: string, state: 'solved' | 'ignored'): Promise<Report> {
  return act(core, access, id, state, (ledger, report) => {
    requireSay(access, report);
    requireOpen(report);
    return ledger.close(report, state, access.actor.id, state === 'solved' ? 'Solved by a person' : 'Ignored');
  });
}

export function snoozeReport(core: Core, access: Access, id: string, forMs: number): Promise<Report> {
  return act(core, access, id, 'snoozed', (ledger, report) => {
    requireSay(access, report);
    requireOpen(report);
    if (!(forMs > 0 && forMs <= MAX_SNOOZE_MS)) throw new Refusal('invalid', 'Snooze for up to 30 days, such as 4h.');
    const change = { snoozedUntil: new Date(Date.now() + forMs), dueAt: new Date() };
    return ledger.update(report, change, `Snoozed for ${formatDuration(forMs)}`);
  });
}

/** Investigates again at once, whatever the cooldown, and opens the report if it was closed. */
export function replayReport(core: Core, access: Access, id: string): Promise<Report> {
  return act(core, access, id, 'replayed', async (ledger, report) => {
    requireSay(access, report);
    if (!report.agent || !report.reach) {
      throw new Refusal('conflict', 'No agent can investigate this report. Ask in its thread, and name the cluster.');
    }
    const [view] = await loadViews(ledger.tx, [report]);
    if (view?.status === 'in_progress') throw new Refusal('conflict', 'It is being investigated now.');
    const now = new Date();
    const change = { investigated: null, investigatedAt: null, snoozedUntil: null, cardAt: report.cardAt ?? now };
    return report.state === 'open'
      ? ledger.update(report, { ...change, dueAt: now }, 'Replayed')
      : ledger.revive(report, change, 'Reopened by a person');
  });
}

/** Gives a report that is only a line of a digest its card, and so its investigation. */
export function openCard(core: Core, access: Access, id: string): Promise<Report> {
  return editReport(core, id, async (ledger, report) => {
    requireSight(access, report);
    return report.cardAt ? report : ledger.update(report, { cardAt: new Date(), dueAt: new Date() });
  });
}

/** The mutes that would have kept this report from opening, narrowest first. */
export function mutesFor({ cluster, reason, namespaces }: Report): Setting<'mute'>[] {
  const [namespace] = namespaces?.length === 1 ? namespaces : [];
  const inNamespace = namespace
    ? [
        { cluster, namespace, reason },
        { cluster, namespace },
      ]
    : [];
  return [...inNamespace, { cluster, reason }];
}

/** Admins only. The report that prompted it is ignored too. */
export async function muteLike(core: Core, access: Access, report: Report, mute: Setting<'mute'>): Promise<void> {
  const words = toResourceName([mute.namespace, mute.reason].join(' ').slice(0, 50));
  const name = toResourceName(`${words} ${digest(mute).slice(0, 6)}`);
  await changeSetting(core, access, 'mute', name, () => mute);
  if (report.state === 'open') await closeReport(core, access, report.id, 'ignored');
}
