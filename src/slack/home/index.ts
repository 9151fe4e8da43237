import type { Slack } from '../context.ts';
import { registerAgents } from './agents/tab.ts';
import { registerApprovals } from './approvals.ts';
import { listCommands } from './commands.ts';
import { registerNavigation } from './publish.ts';
import { startRefreshing } from './refresh.ts';
import { registerRuns } from './runs/tab.ts';
import { registerSettings } from './settings/tab.ts';

export function registerHome(slack: Slack): void {
  registerNavigation(slack);
  registerApprovals(slack);
  registerAgents(slack);
  registerRuns(slack);
  registerSettings(slack);
  slack.commands.push(...listCommands(slack));
  startRefreshing(slack);
}
