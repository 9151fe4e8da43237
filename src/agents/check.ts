import { admitChannel } from '../access/channels.ts';
import { loadSettings } from '../access/settings.ts';
import { parseSelector } from '../cluster/selector.ts';
import { type AgentSpec, agentSpecSchema } from '../domain/agent.ts';
import { type FieldProblem, Refusal } from '../domain/errors.ts';
import { parseMatcher } from '../domain/matchers.ts';
import { DEFAULT_MODEL } from '../domain/settings.ts';
import { didYouMean } from '../domain/suggest.ts';
import { cronOf } from '../domain/trigger.ts';
import { invalid, validate } from '../domain/validate.ts';
import { nextRun } from '../store/cron.ts';
import { chosenClusters } from './clusters.ts';
import type { Core } from './core.ts';

export function requireKnown(what: string, name: string | undefined, known: string[]): void {
  if (name === undefined || known.includes(name)) return;
  const hint = didYouMean(name, known) || (known.length > 0 ? ` Choose from: ${known.slice(0, 30).join(', ')}.` : '');
  throw new Refusal('invalid', `There is no ${what} "${name}".${hint}`);
}

/** Runs each check, and refuses with every failure under its field's path. */
export async function checkFields(checks: [path: string, check: () => unknown][]): Promise<void> {
  const problems: FieldProblem[] = [];
  for (const [path, check] of checks) {
    try {
      await check();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      problems.push({ path, message: error.message });
    }
  }
  if (problems.length > 0) throw invalid(problems);
}

function checkTool({ tools }: Core, spec: AgentSpec, { name, approval }: AgentSpec['tools'][number]): void {
  requireKnown(
    'tool',
    name,
    tools.map((tool) => tool.name),
  );
  if (spec.tools.filter((other) => other.name === name).length > 1) {
    throw new Refusal('invalid', `${name} is listed twice. Keep one entry.`);
  }
  const tool = tools.find((known) => known.name === name);
  if (approval === 'automatic' && tool?.access === 'write' && tool.destructive) {
    throw new Refusal('invalid', `${name} is destructive, so it always needs approval.`);
  }
}

/** The spec with its defaults, once its form is right and everything it names exists. */
export async function checkSpec(core: Core, input: unknown): Promise<AgentSpec> {
  const spec = validate(agentSpecSchema, input);
  const settings = await loadSettings(core.db);
  const { scope, channel } = spec;
  type Check = Parameters<typeof checkFields>[0][number];

  const hasTool = (): void => {
    if (spec.tools.length === 0) throw new Refusal('invalid', 'Allow at least one tool.');
  };
  const channelIsUsable = async (): Promise<void> => {
    const facts = channel && (await core.directory?.channel(channel));
    if (!facts) return;
    if (!facts.joined) throw new Refusal('invalid', `Countersign is not in #${facts.name}. Invite it there first.`);
    await admitChannel(core, settings, facts.id);
  };

  await checkFields([
    ['tools', hasTool],
    ...spec.tools.map((tool, index): Check => [`tools.${index}`, (): void => checkTool(core, spec, tool)]),
    ['model', (): void => requireKnown('model', spec.model, [...new Set([DEFAULT_MODEL, ...settings.model.keys()])])],
    ['channel', channelIsUsable],
    ...scope.clusters.map(
      (name, index): Check => [
        `scope.clusters.${index}`,
        (): void => requireKnown('chosen cluster', name, chosenClusters(core, settings)),
      ],
    ),
    ['scope.workspace', (): void => requireKnown('workspace', scope.workspace, [...settings.workspace.keys()])],
    ['scope.labelSelector', (): unknown => parseSelector(scope.labelSelector ?? '')],
    ...spec.triggers.map(
      (trigger, index): Check => [
        `triggers.${index}`,
        (): void => {
          if (trigger.type === 'schedule') nextRun({ cron: cronOf(trigger), timeZone: trigger.timeZone }, new Date());
          if (trigger.type === 'incident') trigger.matchers.forEach(parseMatcher);
        },
      ],
    ),
  ]);
  return spec;
}
