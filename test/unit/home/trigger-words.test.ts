import { expect, it } from 'vitest';
import { triggerSchema } from '../../../src/domain/trigger.ts';
import { triggerInWords } from '../../../src/domain/trigger-words.ts';

it.each([
  [{ type: 'schedule', every: 'day', at: '7:30' }, 'At 07:30, every day (UTC)'],
  [{ type: 'schedule', every: 'week', timeZone: 'Europe/Berlin' }, 'At 09:00, on Monday (Europe/Berlin)'],
  [{ type: 'schedule', cron: '*/15 * * * *' }, 'Every 15 minutes (UTC)'],
  [{ type: 'schedule', cron: 'a b c d e' }, 'By the schedule "a b c d e" (UTC)'],
  [{ type: 'change', kinds: ['Pod', 'Job'], events: [] }, 'When any Pod or Job is at fault (cooldown 5m)'],
  [{ type: 'incident', sources: ['grafana'], matchers: ['team=web'] }, 'On an incident from Grafana with team=web'],
  [{ type: 'deploy', sources: ['argocd', 'flux'] }, 'On a deploy from Argo CD or Flux'],
])('words %j', (trigger, words) => {
  expect(triggerInWords(triggerSchema.parse(trigger))).toBe(words);
});
