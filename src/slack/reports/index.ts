import type { Slack } from '../context.ts';

export function registerReports(_slack: Slack): void {}
