import type { Slack } from '../context.ts';
import { addTab } from '../home/tabs.ts';
import { registerReportButtons } from './buttons.ts';
import { reportCommands } from './commands.ts';
import { renderReport } from './deliver.ts';
import { reportsTab } from './inbox.ts';

export function registerReports(slack: Slack): void {
  slack.renderers.report = (id, sender): Promise<void> => renderReport(slack, id, sender);
  slack.commands.push(...reportCommands(slack));
  addTab(slack, reportsTab);
  registerReportButtons(slack);
}
