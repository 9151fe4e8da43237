import cronstrue from 'cronstrue';
import { cronOf, type ScheduleTrigger, type Trigger } from './trigger.ts';

export const SOURCE_NAMES = {
  alertmanager: 'Alertmanager',
  grafana: 'Grafana',
  pagerduty: 'PagerDuty',
  generic: 'the generic webhook',
  manual: 'a person',
  cluster: 'the cluster',
  argocd: 'Argo CD',
  flux: 'Flux',
  github: 'GitHub',
} as const;

function anyOf(words: string[]): string {
  return new Intl.ListFormat('en-GB', { type: 'disjunction' }).format(words);
}

function from(sources: (keyof typeof SOURCE_NAMES)[]): string {
  return sources.length > 0 ? ` from ${anyOf(sources.map((source) => SOURCE_NAMES[source]))}` : '';
}

function scheduleInWords(schedule: ScheduleTrigger): string {
  const cron = cronOf(schedule);
  try {
    const everyDay = / \* \* \*$/.test(cron) && /^\d+ \d/.test(cron);
    return cronstrue.toString(cron, { use24HourTimeFormat: true, verbose: everyDay }).replace(', only on', ', on');
  } catch {
    // The scheduler takes a few forms that have no wording.
    return `By the schedule "${cron}"`;
  }
}

/** When a trigger fires, as plain text: "At 09:00, on Monday (Europe/Berlin)". */
export function triggerInWords(trigger: Trigger): string {
  switch (trigger.type) {
    case 'schedule':
      return `${scheduleInWords(trigger)} (${trigger.timeZone})`;
    case 'change': {
      const { kinds, events, cooldown } = trigger;
      return `When any ${anyOf(kinds) || 'watched object'} is ${anyOf([...events, 'at fault'])} (cooldown ${cooldown})`;
    }
    case 'incident':
      return `On an incident${from(trigger.sources)}${trigger.matchers.length > 0 ? ` with ${trigger.matchers.join(', ')}` : ''}`;
    case 'deploy':
      return `On a deploy${from(trigger.sources)}`;
  }
}
