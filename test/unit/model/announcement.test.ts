import { expect, it } from 'vitest';
import { announcesWork } from '../../../src/runs/model/announcement.ts';

it.each([
  'I will look at the pods next',
  'Two pods restart. I’ll check the logs to see if it is memory.',
  'Let me take a closer look at the events:',
  "**Next, I'm going to query the metrics.**\r\n",
  'I will start by listing the Deployments.',
  'Checking the rollout history now.',
])('takes %j for an announcement', (reply) => expect(announcesWork(reply)).toBe(true));

it.each([
  'Checkout is healthy: 3 of 3 pods are ready.',
  'Let me check the logs. They show a missing DATABASE_URL.',
  "I proposed a rollback. I'll verify the rollout once it is approved.",
  "If it fails again, I'll look at the node.",
  'The tag is misspelt. Let me know if you want it fixed.',
  'Checking the logs showed no errors.',
  'Should I look at the pods next?',
  'I did not check the Ingress.',
])('takes %j for an answer', (reply) => expect(announcesWork(reply)).toBe(false));
