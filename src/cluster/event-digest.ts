import type { CoreV1Event } from '@kubernetes/client-node';
import type { Typed } from '../domain/kube.ts';
import { redact } from '../domain/redact.ts';
import { clip, formatDuration, plural } from '../domain/text.ts';
import { shapeOf } from './text-shape.ts';

export type KubeEvent = Typed<CoreV1Event>;

const MAX_MESSAGE = 500;

interface Group {
  latest: KubeEvent;
  count: number;
  objects: Set<string | undefined>;
}

/** When the event last happened, in milliseconds. */
export function eventTime(event: KubeEvent): number {
  const time = event.series?.lastObservedTime ?? event.lastTimestamp ?? event.eventTime;
  return Date.parse(time ?? event.metadata.creationTimestamp ?? '') || 0;
}

function isWarning({ latest }: Group): boolean {
  return latest.type === 'Warning';
}

function describeGroup({ latest, count, objects }: Group, now: number): string {
  const { kind, name } = latest.involvedObject;
  const others = objects.size > 1 ? ` and ${objects.size - 1} more` : '';
  const when = `${count > 1 ? `x${count}, ` : ''}${formatDuration(Math.max(1000, now - eventTime(latest)))} ago`;
  const message = clip(redact(latest.message ?? '').replace(/\s+/g, ' '), MAX_MESSAGE).trim();
  return `${latest.type ?? 'Normal'} ${latest.reason} ${kind} ${name}${others} (${when}): ${message}`;
}

/** At most `maxLines` masked lines, one for each kind of event: warnings first, then the newest. */
export function digestEvents(events: Iterable<KubeEvent>, maxLines: number, now: Date | number): string[] {
  const groups = new Map<string, Group>();
  for (const event of events) {
    const { kind, name, namespace } = event.involvedObject;
    // Quoted names are the evidence: which image, which Secret.
    const quoted = event.type === 'Warning' ? event.message?.match(/(?<=(?:image|secret|configmap) )"[^"]*"/gi) : '';
    const key = JSON.stringify([event.type, event.reason, kind, namespace, quoted, shapeOf(event.message ?? '')]);
    const group = groups.get(key) ?? { latest: event, count: 0, objects: new Set() };
    if (eventTime(event) > eventTime(group.latest)) group.latest = event;
    group.count += event.series?.count ?? event.count ?? 1;
    group.objects.add(name);
    groups.set(key, group);
  }
  const ranked = [...groups.values()].sort(
    (a, b) => Number(isWarning(b)) - Number(isWarning(a)) || eventTime(b.latest) - eventTime(a.latest),
  );
  const shown = ranked.length > maxLines ? ranked.slice(0, Math.max(0, maxLines - 1)) : ranked;
  const lines = shown.map((group) => describeGroup(group, Number(now)));
  const cut = ranked.slice(shown.length);
  if (cut.length === 0) return lines;
  return [
    ...lines,
    `[partial: ${plural(cut.length, 'more event')} left out, ${cut.filter(isWarning).length} of them warnings]`,
  ];
}
