import type { KnownBlock, RichTextBlockElement } from '@slack/types';
import { MAX_PROPOSALS } from '../../approvals/draft.ts';
import { SYSTEM } from '../../domain/actor.ts';
import { describeRef } from '../../domain/kube.ts';
import { clip, plural } from '../../domain/text.ts';
import { pairs, sharedLabels, targetsOf, timelineOf } from '../../reports/briefing.ts';
import { describeReport, isSnoozed } from '../../reports/report.ts';
import { type ReportStatus, STATUS_WORDS } from '../../reports/status.ts';
import type { ReportDetail, ReportView } from '../../reports/view.ts';
import type { Report } from '../../store/schema.ts';
import {
  actions,
  button,
  context,
  type Maybe,
  type Message,
  paragraph,
  pieces,
  preformatted,
  present,
  richText,
  section,
  span,
} from '../blocks/layout.ts';
import { fitted, LIMITS } from '../blocks/limits.ts';
import { markdownParts } from '../blocks/markdown.ts';
import { code, escapeText, fallbackText, mention, time } from '../blocks/text.ts';
import { proposalBlocks } from '../cards/batch-card.ts';

const MAX_EVIDENCE_LINES = 6;
const SOUNDS_FATAL = /error\b|exception\b|panic|fatal/i;
/** Labels that the card shows elsewhere. */
const SAID = /^(alertname|severity|cluster|namespace)$/;
const MAX_MOMENTS = 30;

const STATUS_ICONS: Record<ReportStatus, string> = {
  pending: '🕓',
  in_progress: '🔎',
  proposal: '✍️',
  executing: '⏳',
  executed: '☑️',
  solved: '✅',
  ignored: '🔕',
  rejected: '🚫',
  failed: '❌',
  needs_person: '🙋',
};

function iconOf({ state, severity }: Report): string {
  if (state !== 'open') return state === 'solved' ? '🟢' : '⚪';
  return { critical: '🔴', warning: '🟠', info: '🔵' }[severity];
}

function statusLine({ report, status }: ReportView): Maybe<string>[] {
  const { state, closedBy, closedAt, clearSince, firing, finding, snoozedUntil, cluster, since } = report;
  const by = closedBy && closedBy !== SYSTEM.id ? ` by ${mention(closedBy)}` : '';
  return [
    `${STATUS_ICONS[status]} *${STATUS_WORDS[status]}*${by}`,
    code(clip(cluster, 80)),
    closedAt ? `${time(since)} to ${time(closedAt, '{time}')}` : `since ${time(since)}`,
    state === 'open' && finding && clearSince && !firing && `looks healthy since ${time(clearSince, '{time}')}`,
    snoozedUntil && isSnoozed(report) && `snoozed until ${time(snoozedUntil)}`,
  ];
}

/** The detector's first facts and the log's last errors, or else what the alerts say. */
function evidenceOf({ report, incidents }: ReportDetail, chars: number): string {
  const alerts = incidents.flatMap((incident) => incident.alerts);
  const firing = alerts.filter((alert) => alert.firing);
  const targets = targetsOf(firing);
  // Where they name no object in the cluster, only their labels say where it hurts.
  const place = report.objects.length === 0 && Object.entries(sharedLabels(firing)).filter(([key]) => !SAID.test(key));
  const text = [...firing, ...alerts].find((alert) => alert.text)?.text;
  const told = present(text, place && pairs(place), ...targets.slice(0, 3));
  const found = report.finding?.evidence ?? [];
  const log = found.filter((line) => line.startsWith('Log: '));
  const errors = log.filter((line) => SOUNDS_FATAL.test(line));
  const logs = (errors.length > 0 ? errors : log).slice(-2);
  const facts = found.filter((line) => !line.startsWith('Log: ')).slice(0, MAX_EVIDENCE_LINES - logs.length);
  const lines =
    found.length > 0
      ? [...facts, ...logs]
      : [...told, ...present(targets.length > 3 && `and ${targets.length - 3} more`)];
  return lines.map((line) => clip(line, Math.max(40, chars / 5))).join('\n');
}

function alertCount({ incidents }: ReportDetail): Maybe<string> {
  const alerts = incidents.filter(({ source }) => source !== 'manual').flatMap((incident) => incident.alerts);
  const firing = alerts.filter((alert) => alert.firing).length;
  if (alerts.length === 0) return undefined;
  if (firing === 0) return `${plural(alerts.length, 'alert')} resolved`;
  return `${firing < alerts.length ? `${firing} of ` : ''}${plural(alerts.length, 'alert')} firing`;
}

function whyUninvestigated({ agent, reach, cluster, state }: Report): Maybe<string> {
  if (reach || state !== 'open') return undefined;
  if (!agent) return 'No agent takes this incident.';
  return `Not investigated: "${clip(cluster, 80)}" is not a cluster that Countersign uses. If it is one of them, an admin can add that name as its alias in Settings.`;
}

/** Whole lines from the start of an answer; the rest is in the thread. */
function opening(answer: string, max: number): string {
  if (answer.length <= max) return answer;
  const [piece = ''] = pieces(answer, max);
  return `${piece.slice(0, piece.lastIndexOf('\n\n') + 1 || undefined).trimEnd()}\n\n_More in the thread._`;
}

function body(detail: ReportDetail, chars: number): KnownBlock[] {
  const { report, answer, investigation, status } = detail;
  const { result, finding, failure } = report;
  const fact = (label: string, text: Maybe<string>): Maybe<ReturnType<typeof paragraph>> =>
    text && paragraph(span(`${label}: `, { bold: true }), span(clip(text, Math.max(80, chars))));
  const failed = investigation?.status === 'failed';
  const evidence = evidenceOf(detail, chars);
  // The rules' answer about a finding is that finding, which the card already shows.
  const showsAnswer = !result && !failed && answer && !(finding && investigation?.madeBy === 'rules');
  const facts = present<RichTextBlockElement>(
    fact(
      report.state === 'solved' ? 'Impact was' : 'Impact',
      present(result?.impact ?? finding?.impact, alertCount(detail)).join('; '),
    ),
    fact('Cause', result?.cause),
    fact('Problem', failure ?? (failed ? `The investigation failed. ${answer}` : whyUninvestigated(report))),
    report.state === 'open' && evidence && preformatted(evidence),
  );
  return present<KnownBlock>(
    facts.length > 0 && richText(...facts),
    showsAnswer && report.state === 'open' && markdownParts(opening(answer, Math.max(80, chars / 2)))[0],
    status === 'needs_person' &&
      !result &&
      investigation?.madeBy === 'model' &&
      context('The agent filed no conclusion.'),
  );
}

function controls({ report, status }: ReportView): Maybe<KnownBlock> {
  const { id, state, agent, reach, cardAt } = report;
  const isOpen = state === 'open';
  return actions(
    isOpen && button('Solve', 'report_solve', id),
    isOpen && button('Snooze', 'report_snooze', id),
    isOpen && button('Ignore', 'report_ignore', id),
    agent &&
      reach &&
      status !== 'in_progress' &&
      button(isOpen && !cardAt ? 'Investigate' : 'Replay', 'report_replay', id),
    isOpen && button('Mute', 'report_mute', id),
  );
}

function origin({ report, investigation, incidents }: ReportDetail): KnownBlock {
  const [{ source, url } = { source: '', url: null }] = incidents;
  const canLink = url && url.length < 1000 && /^https?:\/\/[^\s<>|]+$/.test(url);
  return context(
    report.agent && code(report.agent),
    investigation?.madeBy === 'rules' && 'Made by rules',
    source === 'manual' ? 'opened by hand' : canLink ? `<${escapeText(url)}|Open in ${source}>` : source,
    report.channel && report.cardAt && 'ask in the thread',
  );
}

export function reportBlocks(
  detail: ReportDetail,
  maxJson: number = LIMITS.messageJson,
  chartFile?: string,
): KnownBlock[] {
  const { report } = detail;
  const proposals = [...detail.undoable, ...detail.proposals].slice(-MAX_PROPOSALS);
  const subjects = report.subjects.slice(0, 3).map((ref) => code(clip(describeRef(ref), 200)));
  const more = report.subjects.length > 3 ? ` and ${report.subjects.length - 3} more` : '';
  const render = (chars: number): KnownBlock[] =>
    present<KnownBlock>(
      richText(paragraph(span(`${iconOf(report)} `), span(clip(report.title, 300), { bold: true }))),
      subjects.length > 0 && section(`${subjects.join(', ')}${more}`),
      context(...statusLine(detail)),
      ...body(detail, chars),
      chartFile && { type: 'image', slack_file: { id: chartFile }, alt_text: clip(`Chart of ${report.title}`, 300) },
      proposals.length > 0 && { type: 'divider' },
      ...proposalBlocks(proposals, chars),
      proposals.length > 0 && { type: 'divider' },
      controls(detail),
      origin(detail),
    );
  return fitted(1000, render, maxJson);
}

export function reportCard(detail: ReportDetail, chartFile?: string): Message {
  const { report } = detail;
  const lead = report.state === 'open' ? '' : `${STATUS_WORDS[detail.status]} · `;
  return {
    text: fallbackText(`${lead}${report.cluster} · ${describeReport(report)}`),
    blocks: reportBlocks(detail, LIMITS.messageJson, chartFile),
  };
}

/** A report as one line of a list. */
export function reportRow(view: ReportView): KnownBlock {
  const { report } = view;
  const [subject] = report.subjects;
  // Until it has a card, nothing else shows the fix that a rule is sure of.
  const fix = report.state === 'open' && !report.cardAt && report.finding?.fix;
  const lines = [
    `${iconOf(report)} ${subject ? `${code(clip(describeRef(subject), 100))} ` : ''}${escapeText(clip(report.title, 140))}`,
    ...present(fix && `Fix: ${escapeText(clip(fix.summary, 100))}`),
    present(...statusLine(view).slice(0, 3)).join(' · '),
  ];
  return section(lines.join('\n'), button('Open', 'report_open', report.id));
}

export function timelineMessage(detail: ReportDetail): Message {
  const all = timelineOf(detail);
  const kept = all.length > MAX_MOMENTS ? [...all.slice(0, 1), ...all.slice(1 - MAX_MOMENTS)] : all;
  const render = (chars: number): string =>
    kept
      .map(({ at, text }) => `${time(new Date(at), '{time}')}  ${escapeText(clip(text, Math.max(20, chars)))}`)
      .join('\n');
  return { text: 'Timeline', blocks: [section(`*Timeline*\n${fitted(240, render, LIMITS.section - 20)}`)] };
}
