import { and, eq, isNotNull, isNull, or } from 'drizzle-orm';
import type { Core } from '../agents/core.ts';
import { SYSTEM } from '../domain/actor.ts';
import { formatDuration } from '../domain/text.ts';
import { type Report, reports } from '../store/schema.ts';
import { editReport } from './report.ts';
import type { surveyor } from './survey.ts';

/** Reports whose fault may still be there. A solved one is followed until it clears, so that a return can be told. */
export const UNHEALED = and(
  isNotNull(reports.finding),
  or(eq(reports.state, 'open'), and(eq(reports.state, 'solved'), isNull(reports.clearSince))),
);

async function mark(core: Core, { id, fingerprint }: Report, isClear: boolean, isOver: boolean): Promise<void> {
  await editReport(core, id, async (ledger, report) => {
    if (report.fingerprint !== fingerprint) return;
    if (isOver && report.state === 'open' && !report.firing) {
      await ledger.close(report, 'solved', SYSTEM.id, `Solved: healthy for ${formatDuration(core.timing.healedMs)}`);
    } else {
      await ledger.update(report, { clearSince: isClear ? new Date() : null, dueAt: new Date() });
    }
  });
}

/** Notes which of a cluster's faults are gone, and closes those that stayed so. Only time since `seeingSince` counts. */
export async function followHealing(
  core: Core,
  cluster: string,
  survey: ReturnType<typeof surveyor>,
  seeingSince: number,
): Promise<void> {
  const followed = await core.db
    .select()
    .from(reports)
    .where(and(eq(reports.cluster, cluster), UNHEALED));
  for (const report of followed) {
    const { finding, reach, clearSince, firing } = report;
    if (!finding || !reach) continue;
    const isClear = (await survey(cluster, reach)).showsHealed(finding);
    const clearFor = clearSince ? Date.now() - Math.max(Number(clearSince), seeingSince) : -1;
    const isOver = isClear && !firing && clearFor >= core.timing.healedMs;
    if (isOver || isClear !== !!clearSince) await mark(core, report, isClear, isOver);
  }
}
