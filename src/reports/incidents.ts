import { and, arrayContains, desc, eq, isNotNull, ne, or } from 'drizzle-orm';
import { record } from '../access/audit.ts';
import { admitChannel, isDirect } from '../access/channels.ts';
import { type Access, requireRole } from '../access/roles.ts';
import { loadSettings } from '../access/settings.ts';
import { chosenClusters, clustersNamedIn } from '../agents/clusters.ts';
import type { Core } from '../agents/core.ts';
import { SYSTEM } from '../domain/actor.ts';
import { Refusal } from '../domain/errors.ts';
import { digest, newId } from '../domain/ids.ts';
import { refKey } from '../domain/kube.ts';
import { coversNamespaces } from '../domain/reach.ts';
import { redact } from '../domain/redact.ts';
import type { Settings } from '../domain/settings.ts';
import type { Alert, IncidentSignal } from '../domain/signal.ts';
import { clip, plural } from '../domain/text.ts';
import { enqueue } from '../store/enqueue.ts';
import { type Incident, incidents, type Report, reports } from '../store/schema.ts';
import { mergeAlerts, namespaceOfAlert, severityOfAlerts, subjectsOfAlerts } from './alerts.ts';
import { DEFAULT_COOLDOWN_MS, editReport, inChannel, type Ledger, requireReport, withLedger } from './report.ts';
import { type Delivery, route, takersOf } from './routing.ts';
import { confirmedBy, findingColumns } from './sightings.ts';
import { surveyor } from './survey.ts';

const MAX_ALERTS = 2000;
const MAX_SUBJECTS = 200;
const MAX_TITLE_CHARS = 200;

type Problem = Pick<
  Report,
  'title' | 'reason' | 'severity' | 'since' | 'subjects' | 'objects' | 'namespaces' | 'fingerprint'
>;

function problemOf(title: string, alerts: Alert[], { survey, cluster }: Delivery): Problem {
  const firing = alerts.filter((alert) => alert.firing);
  const objects = survey ? subjectsOfAlerts(firing, survey).slice(0, MAX_SUBJECTS) : [];
  const places = [...new Set(firing.map(namespaceOfAlert))];
  const named = places.flatMap((name) => name ?? []);
  const scope = survey?.view.reach.namespaces ?? '*';
  const names = [...new Set(firing.map(({ labels }) => labels.alertname ?? title))].sort();
  const began = firing.map(({ since }) => Date.parse(since ?? '')).filter((time) => time > 0);
  return {
    title: clip(title, MAX_TITLE_CHARS),
    reason: clip(names[0] ?? title, 100),
    severity: severityOfAlerts(firing),
    since: new Date(Math.min(Date.now(), ...began)),
    subjects: objects.length > 0 ? objects : named.slice(0, 5).map((name) => ({ cluster, kind: 'Namespace', name })),
    objects: objects.map(refKey),
    namespaces: named.length === places.length ? named : scope === '*' ? null : scope,
    // More targets of the same alert are not new evidence.
    fingerprint: digest(names),
  };
}

/** The report of a detector, or of another group of the same alert, that is about the same objects. */
async function sameProblem({ tx }: Ledger, { channel }: Delivery, problem: Problem): Promise<Report | undefined> {
  if (problem.objects.length === 0) return undefined;
  const [report] = await tx
    .select()
    .from(reports)
    .where(
      and(
        inChannel(channel),
        ne(reports.state, 'solved'),
        arrayContains(reports.objects, problem.objects),
        or(and(eq(reports.state, 'open'), isNotNull(reports.subject)), eq(reports.reason, problem.reason)),
      ),
    )
    .orderBy(desc(reports.number))
    .limit(1);
  return report;
}

function countFiring(alerts: Alert[]): number {
  return alerts.filter(({ firing }) => firing).length;
}

/** In a group that lasts for weeks, resolved alerts must not crowd out those that keep it open. */
function firingFirst(alerts: Alert[]): Alert[] {
  return alerts.toSorted((a, b) => Number(b.firing) - Number(a.firing)).slice(0, MAX_ALERTS);
}

async function addAlerts(ledger: Ledger, report: Report, problem: Problem, moment: string): Promise<Report> {
  const subjects = new Map([...report.subjects, ...problem.subjects].map((ref) => [refKey(ref), ref]));
  const escalates = problem.severity === 'critical' && report.severity !== 'critical';
  const change: Partial<Report> = {
    firing: true,
    dueAt: new Date(),
    subjects: [...subjects.values()].slice(0, MAX_SUBJECTS),
    objects: [...new Set([...report.objects, ...problem.objects])],
    namespaces: report.namespaces && problem.namespaces && [...new Set([...report.namespaces, ...problem.namespaces])],
    ...(!report.subject && { fingerprint: problem.fingerprint }),
    ...(escalates && { severity: 'critical' }),
    ...(problem.severity === 'critical' && !report.cardAt && { cardAt: new Date() }),
  };
  return ledger.update(report, change, moment);
}

async function deliver(
  ledger: Ledger,
  settings: Settings,
  signal: IncidentSignal,
  delivery: Delivery,
  overrides: Partial<Report> = {},
): Promise<Report> {
  const { tx } = ledger;
  const { cluster, channel, agent = null, survey } = delivery;
  const { group, source, title, url } = signal;
  const id = digest([group, cluster, channel]);
  const [before] = await tx.select().from(incidents).where(eq(incidents.id, id));
  const alerts = firingFirst(mergeAlerts(before?.firing ? before.alerts : [], delivery.alerts));

  const problem = problemOf(title, alerts, delivery);
  const duty = { agent, reach: survey?.view.reach ?? null, firing: true };
  const last = before && (await requireReport(tx, before.reportId));
  const isSame = last && (before.firing || last.state !== 'solved');
  let report = isSame ? last : ((await sameProblem(ledger, delivery, problem)) ?? last);
  if (!report) {
    const fields = { ...problem, ...duty, cluster, channel, cooldownMs: DEFAULT_COOLDOWN_MS, ...overrides };
    report = await ledger.open(settings, fields);
  } else if (report.state === 'solved' && !before?.firing) {
    // It keeps its subject, so that a detector that sees the fault again comes back to this report.
    const subjects = report.subject ? report.subjects : problem.subjects;
    report = await ledger.reopen(settings, report, { ...problem, ...duty, subjects, finding: null });
  } else if (
    !before?.firing ||
    alerts.length > before.alerts.length ||
    countFiring(alerts) > countFiring(before.alerts)
  ) {
    report = await addAlerts(
      ledger,
      report,
      problem,
      `${plural(countFiring(alerts), 'alert')} firing: ${problem.title}`,
    );
  }
  const set = { reportId: report.id, title, url, alerts, firing: true };
  await tx
    .insert(incidents)
    .values({ id, group, source, ...set })
    .onConflictDoUpdate({ target: incidents.id, set });
  return report;
}

/** With its last alert resolved, a report closes unless the detectors still see a fault, or cannot tell. */
async function resolve(
  core: Core,
  incident: Incident,
  { resolved, alerts: told }: IncidentSignal,
  surveyOf: ReturnType<typeof surveyor>,
): Promise<void> {
  const ended = new Set(told.filter(({ firing }) => !firing).map(({ id }) => id));
  const alerts = incident.alerts.map((alert) =>
    resolved || ended.has(alert.id) ? { ...alert, firing: false } : alert,
  );
  const left = countFiring(alerts);
  if (left === countFiring(incident.alerts)) return;
  const { cluster, reach } = await requireReport(core.db, incident.reportId);
  const survey =
    left === 0 && reach && core.clusters.names.includes(cluster) ? await surveyOf(cluster, reach) : undefined;

  await editReport(core, incident.reportId, async (ledger, stored) => {
    const { tx } = ledger;
    await tx
      .update(incidents)
      .set({ alerts, firing: left > 0 })
      .where(eq(incidents.id, incident.id));
    const firing = (await tx.$count(incidents, and(eq(incidents.reportId, stored.id), eq(incidents.firing, true)))) > 0;
    const moment = left > 0 ? `${plural(left, 'alert')} still firing` : `Resolved at its source: ${incident.title}`;
    const report = await ledger.update(stored, { firing }, moment);
    if (firing || report.state !== 'open') return;

    const seen = survey?.about(report.objects).find((each) => !each.slow || survey.due.includes(each));
    if (report.finding ? survey?.showsHealed(report.finding) : !seen) {
      const clear = await ledger.update(report, { clearSince: report.clearSince ?? new Date() });
      await ledger.close(clear, 'solved', SYSTEM.id, 'Solved: its alerts resolved');
    } else {
      const change = seen && survey && !report.finding ? confirmedBy(report, findingColumns(survey, seen)) : {};
      const why = seen ? `a detector still sees: ${seen.finding.summary}` : 'the cluster could not be checked';
      await ledger.update(report, { ...change, dueAt: new Date() }, `Still open, because ${why}`);
    }
  });
}

/** A notification with no alerts of its own is one alert. Each alert also has the group's labels. */
function withAlerts(signal: IncidentSignal): IncidentSignal {
  const { alerts, group, labels, resolved } = signal;
  const all = alerts.length > 0 ? alerts : [{ id: group, firing: !resolved, labels, text: '' }];
  return { ...signal, alerts: all.map((alert) => ({ ...alert, labels: { ...labels, ...alert.labels } })) };
}

/** Applies one notification. Handling it twice changes nothing more. */
export async function handleIncident(core: Core, given: IncidentSignal): Promise<void> {
  const signal = withAlerts(given);
  const surveyOf = surveyor(core);
  const settings = await loadSettings(core.db);
  const before = await core.db
    .select({ id: incidents.id })
    .from(incidents)
    .where(and(eq(incidents.group, signal.group), eq(incidents.firing, true)));
  if (!signal.resolved) {
    const firing = { ...signal, alerts: signal.alerts.filter((alert) => alert.firing) };
    for (const delivery of await route(core, settings, firing, await takersOf(core, signal), surveyOf)) {
      const report = await withLedger(core, (ledger) => deliver(ledger, settings, signal, delivery));
      const canChart = before.length === 0 && delivery.alerts.some(({ expression }) => expression);
      if (canChart) await enqueue(core, 'observe', `chart:${report.id}`);
    }
  }
  // What resolves is not routed: it goes wherever the group went, whatever has changed since.
  for (const { id } of before) {
    const [incident] = await core.db.select().from(incidents).where(eq(incidents.id, id));
    if (incident) await resolve(core, incident, signal, surveyOf);
  }
}

/** Opens an incident by hand. Only agents that see no more than this person take it; with none, its card goes to `channel`. */
export async function openIncident(core: Core, access: Access, typed: string, channel: string): Promise<Report[]> {
  requireRole(access);
  const title = redact(typed.trim().replace(/\s+/g, ' '));
  if (!title || title.length > MAX_TITLE_CHARS) {
    throw new Refusal('invalid', `Give a title of up to ${MAX_TITLE_CHARS} characters, such as "checkout is slow".`);
  }
  const settings = await loadSettings(core.db);
  const [cluster] = clustersNamedIn(title, chosenClusters(core, settings));
  const labels: Record<string, string> = cluster ? { cluster } : {};
  const signal = withAlerts({
    type: 'incident',
    source: 'manual',
    group: newId('manual'),
    title,
    resolved: false,
    labels,
    alerts: [],
  });
  const takers = (await takersOf(core, signal)).filter(({ reach }) => coversNamespaces(access.view, reach.namespaces));
  const deliveries = await route(core, { ...settings, mute: new Map() }, signal, takers, surveyor(core));
  const isUntaken = deliveries.some(({ agent }) => !agent);
  if (isUntaken) await admitChannel(core, settings, channel);
  const untaken = { channel: isDirect(channel) ? null : channel, namespaces: access.view === '*' ? null : access.view };

  return withLedger(core, async (ledger) => {
    const opened: Report[] = [];
    for (const delivery of deliveries) {
      const report = await deliver(ledger, settings, signal, delivery, {
        cardAt: new Date(),
        ...(!delivery.agent && untaken),
      });
      const entry = { action: 'report.opened', subject: title, cluster: report.cluster, detail: { report: report.id } };
      await record(ledger.tx, access.actor, entry);
      opened.push(report);
    }
    return opened;
  });
}
