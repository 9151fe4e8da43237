import { z } from 'zod';
import { parseDuration } from './text.ts';

export const WEEKDAYS = ['sunday', 'monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday'] as const;
export const INCIDENT_SOURCES = ['alertmanager', 'grafana', 'pagerduty', 'generic', 'manual'] as const;
export const DEPLOY_SOURCES = ['cluster', 'argocd', 'flux', 'github'] as const;
export const CHANGE_EVENTS = ['created', 'updated', 'deleted'] as const;

const A_DURATION = 'Give a duration such as 90s, 10m or 1h';
export const durationSchema = z.string(A_DURATION).refine((text) => parseDuration(text) !== undefined, A_DURATION);

const scheduleSchema = z
  .strictObject({
    type: z.literal('schedule'),
    every: z.enum(['hour', 'day', 'week', 'month']).optional(),
    /** Hourly schedules use only its minutes. */
    at: z
      .string()
      .regex(/^([01]?\d|2[0-3]):[0-5]\d$/, 'Give a 24-hour time such as 09:00')
      .optional(),
    weekday: z.enum(WEEKDAYS).optional(),
    day: z.int().min(1).max(28).optional(),
    cron: z
      .string()
      .trim()
      .regex(/^\S+(\s+\S+){4}$/, 'Give five fields: minute, hour, day of month, month, day of week')
      .optional(),
    timeZone: z.string().trim().min(1).default('UTC'),
  })
  .refine(({ every, cron }) => (every === undefined) !== (cron === undefined), 'Give either `every` or `cron`');

export const triggerSchema = z.discriminatedUnion(
  'type',
  [
    scheduleSchema,
    z.strictObject({
      type: z.literal('change'),
      /** Empty: every watched kind. */
      kinds: z.array(z.string().trim().min(1).max(253)).max(50).default([]),
      /** Empty: only faults. A fault that begins counts whatever is listed. */
      events: z.array(z.enum(CHANGE_EVENTS)).default([...CHANGE_EVENTS]),
      cooldown: durationSchema.default('5m'),
    }),
    z.strictObject({
      type: z.literal('incident'),
      /** Empty: every source. */
      sources: z.array(z.enum(INCIDENT_SOURCES)).default([]),
      /** As in Alertmanager: `severity=critical`, `team!=web`, `service=~"pay.*"`. All must match. */
      matchers: z.array(z.string().trim().min(1).max(300)).max(20).default([]),
    }),
    z.strictObject({
      type: z.literal('deploy'),
      /** Empty: every source. */
      sources: z.array(z.enum(DEPLOY_SOURCES)).default([]),
    }),
  ],
  'Give a type: schedule, change, incident or deploy',
);

export type Trigger = z.infer<typeof triggerSchema>;
export type ScheduleTrigger = z.infer<typeof scheduleSchema>;

export function cronOf({ every, at, weekday = 'monday', day = 1, cron }: ScheduleTrigger): string {
  const [hour, minute] = (at ?? '09:00').split(':').map(Number);
  const crons = {
    hour: `${minute} * * * *`,
    day: `${minute} ${hour} * * *`,
    week: `${minute} ${hour} * * ${WEEKDAYS.indexOf(weekday)}`,
    month: `${minute} ${hour} ${day} * *`,
  };
  return cron ?? crons[every ?? 'day'];
}
