import { requireAdmin } from '../../access/roles.ts';
import { createToken, listTokens, revokeToken } from '../../access/tokens.ts';
import { allowChannel, changeSetting, grantRole, revokeRole } from '../../agents/administer.ts';
import { Refusal } from '../../domain/errors.ts';
import { didYouMean } from '../../domain/suggest.ts';
import { code, mention, plainTyped, time } from '../blocks/text.ts';
import type { Command, Invocation, Slack } from '../context.ts';
import { answerChannel } from './asking.ts';

const ROLES = ['viewer', 'approver'] as const;
const HOLDER = /<(?:@|!subteam\^)([UWS][A-Z0-9]+)(?:\|[^>]*)?>/g;

function wordsOf(args: string): string[] {
  return (
    plainTyped(args)
      .toLowerCase()
      .match(/[\w-]+/g) ?? []
  );
}

/** The people and groups mentioned, and the other words, in any order. */
function parseHolders({ access, args }: Invocation, example: string): { holders: string[]; words: string[] } {
  requireAdmin(access);
  const holders = [...args.matchAll(HOLDER)].map(([, id]) => id as string);
  if (holders.length === 0)
    throw new Refusal('invalid', `Mention a person or user group, as in "/countersign ${example}".`);
  const words = wordsOf(args.replace(HOLDER, ' ')).filter(
    (word) => !['in', 'to', 'as', 'for', 'and', 'from'].includes(word),
  );
  return { holders, words };
}

export function accessCommands(slack: Slack): Command[] {
  const { core } = slack;
  return [
    {
      name: 'grant',
      usage: '@who viewer|approver [workspace]',
      summary: 'A viewer may ask; an approver may also decide',
      adminOnly: true,
      async run(invocation): Promise<string> {
        const { holders, words } = parseHolders(invocation, 'grant @oncall approver');
        const role = ROLES.find((name) => words.includes(name));
        const [workspace, ...extra] = words.filter((word) => word !== role);
        if (!role)
          throw new Refusal('invalid', `Name the role: viewer or approver.${didYouMean(words[0] ?? '', ROLES)}`);
        if (extra.length > 0) throw new Refusal('invalid', 'Grant one role for one workspace at a time.');
        for (const holder of holders) await grantRole(core, invocation.access, holder, { role, workspace });
        return `${holders.map(mention).join(', ')}: now ${role} for ${workspace ? code(workspace) : 'everything'}.`;
      },
    },
    {
      name: 'revoke',
      usage: '@who [workspace]',
      summary: 'Take a role away',
      adminOnly: true,
      async run(invocation): Promise<string> {
        const { holders, words } = parseHolders(invocation, 'revoke @oncall');
        const workspace = words.find((word) => !ROLES.some((role) => role === word));
        for (const holder of holders) await revokeRole(core, invocation.access, holder, workspace);
        return `${holders.map(mention).join(', ')}: no role ${workspace ? `for ${code(workspace)}` : 'of their own'} any more.`;
      },
    },
    {
      name: 'allow',
      summary: 'Let this channel receive cluster data',
      adminOnly: true,
      async run(invocation): Promise<string> {
        if ((await answerChannel(slack, invocation)) !== invocation.channel) return 'DMs are always allowed.';
        await allowChannel(core, invocation.access, invocation.channel);
        return 'I now answer in this channel.';
      },
    },
    {
      name: 'disallow',
      summary: 'Keep cluster data out of this channel',
      adminOnly: true,
      async run({ access, channel }): Promise<string> {
        await changeSetting(core, access, 'channel', channel, () => undefined);
        return 'I no longer answer in this channel.';
      },
    },
    {
      name: 'token',
      usage: '[create|revoke <name>]',
      summary: 'API tokens that act as you',
      async run({ access, args }): Promise<string> {
        const [verb = 'list', name] = wordsOf(args);
        if (verb === 'create' && name) {
          return `Here is ${code(name)}, shown only now. It can do what you can:\n${code(await createToken(core, access, name))}`;
        }
        if (verb === 'revoke' && name) return revokeToken(core, access, name).then(() => `Revoked ${code(name)}.`);
        if (verb !== 'list')
          throw new Refusal('invalid', 'Use "token", "token create <name>" or "token revoke <name>".');
        const lines = (await listTokens(core, access)).map(
          (token) => `${code(token.name)} ${mention(token.person)}, made ${time(token.createdAt)}`,
        );
        return lines.join('\n') || 'There are no tokens yet. Make one with `/countersign token create <name>`.';
      },
    },
  ];
}
