import type { Slack } from '../context.ts';
import { registerNavigation } from './publish.ts';

export function registerHome(slack: Slack): void {
  registerNavigation(slack);
}
