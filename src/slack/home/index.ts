import type { Slack } from '../context.ts';

export function registerHome(_slack: Slack): void {}
