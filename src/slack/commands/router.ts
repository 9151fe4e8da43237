import type { Access } from '../../access/roles.ts';
import { Refusal } from '../../domain/errors.ts';
import { closest } from '../../domain/suggest.ts';
import { context, type Message, section } from '../blocks/layout.ts';
import { code, plainTyped } from '../blocks/text.ts';
import type { Slack } from '../context.ts';
import { explain } from '../explain.ts';
import { acknowledging, roleHolder } from '../interactions.ts';

function help({ commands }: Slack, { admin }: Access): Message {
  const lines = commands
    .filter(({ adminOnly }) => admin || !adminOnly)
    .map(({ name, usage, summary }) => `${code(`/countersign ${name} ${usage ?? ''}`.trim())}  ${summary}`);
  return {
    text: 'Countersign commands',
    blocks: [
      section(lines.join('\n')),
      context("You can also mention me or DM me. Start with an agent's name to pick it."),
    ],
  };
}

export function registerCommandRouter(slack: Slack): void {
  slack.commands.push({ name: 'help', summary: 'This list', run: async ({ access }) => help(slack, access) });

  const run = async (
    user: string,
    text: string,
    channel: string,
    triggerId: string,
  ): Promise<Message | string | undefined> => {
    const access = await roleHolder(slack, user);
    const [, word = '', args = ''] = /^\s*(\S*)\s*(.*)$/s.exec(text) ?? [];
    const name = plainTyped(word).toLowerCase().replace(/^-+/, '') || 'help';
    const command = slack.commands.find((known) => known.name === name);
    if (command) return command.run({ access, args, channel, triggerId });
    const meant = closest(
      name,
      slack.commands.map((known) => known.name),
    );
    const guess = meant ? `Did you mean "/countersign ${meant}"? ` : '';
    throw new Refusal(
      'invalid',
      `There is no command "${name}". ${guess}Questions start with "ask"; "help" lists the rest.`,
    );
  };

  slack.bolt.command(/.*/, ({ ack, command, respond }) =>
    acknowledging(ack, async () => {
      const { user_id: user, text, channel_id: channel, trigger_id: triggerId } = command;
      const reply = await run(user, text, channel, triggerId).catch((error: unknown) => explain(slack, user, error));
      const message = typeof reply === 'string' ? { text: reply, blocks: [section(reply)] } : reply;
      if (message) await respond({ ...message, response_type: 'ephemeral' });
    }),
  );
}
