import { LogLevel, WebAPIPlatformError, WebClient } from '@slack/web-api';
import type { Config, SlackConfig } from '../../config.ts';
import { describeError } from '../../domain/errors.ts';
import { slackManifest } from '../slack-manifest.ts';
import { type Check, checksOf } from './check.ts';

const ANSWER_MS = 10_000;
const REFUSED_TOKEN = /auth|token|account_inactive|missing_scope/;

const { ok, warn, fail, unchecked } = checksOf('slack');

interface Channel {
  id?: string;
  name?: string;
  is_member?: boolean;
  is_archived?: boolean;
}

function clientFor(token: string, { apiUrl }: SlackConfig): WebClient {
  const patience = { timeout: ANSWER_MS, retryConfig: { retries: 0 }, rejectRateLimitedCalls: true };
  return new WebClient(token, { ...patience, slackApiUrl: apiUrl, logLevel: LogLevel.ERROR });
}

/** Only Slack's own "no" is a failure. Any other error says nothing about the thing asked for. */
function verdict(error: unknown, subject: string, refusals: RegExp, mend: string): Check {
  const code = error instanceof WebAPIPlatformError ? error.data.error : undefined;
  if (code && refusals.test(code)) return fail(`${subject}: Slack answers ${code}.`, mend);
  const next = code === 'missing_scope' ? 'Add the missing scopes first.' : 'Check the way to Slack, and try again.';
  return unchecked(`${subject}: ${code ?? describeError(error)}.`, next);
}

function checkScopes(granted: string[] | undefined): Check {
  if (!granted) return unchecked('Slack did not say which scopes the token has.');
  const missing = slackManifest().oauth_config.scopes.bot.filter((scope) => !granted.includes(scope));
  if (missing.length === 0) return ok('The app has every scope of the manifest.');
  return fail(
    `Scopes are missing: ${missing.join(', ')}.`,
    'Add them under OAuth & Permissions, and reinstall the app.',
  );
}

async function checkHearing(slack: SlackConfig): Promise<Check> {
  if (!slack.appToken) return unchecked('Only a request from Slack can prove SLACK_SIGNING_SECRET.');
  const mend = 'Generate one with connections:write under Basic Information, App-Level Tokens.';
  return clientFor(slack.appToken, slack)
    .apps.connections.open()
    .then(
      () => ok('SLACK_APP_TOKEN opens Socket Mode.'),
      (error) => verdict(error, 'SLACK_APP_TOKEN', REFUSED_TOKEN, mend),
    );
}

async function checkAdmin(client: WebClient, id: string, team: string | undefined): Promise<Check> {
  const mend = 'Put the member id of a full member in COUNTERSIGN_ADMINS (profile, ⋮, Copy member ID).';
  try {
    const { user = {} } = await client.users.info({ user: id });
    const ours = user.team_id === team || user.enterprise_user?.teams?.includes(team ?? '');
    const unfit = user.deleted || user.is_bot || user.is_restricted || user.is_ultra_restricted || !ours;
    return unfit
      ? fail(`Admin ${id} is deactivated, a guest, a bot or of another organisation.`, mend)
      : ok(`Admin ${id} is ${user.real_name ?? user.name}.`);
  } catch (error) {
    return verdict(error, `Admin ${id}`, /^user_not_(found|visible)$/, mend);
  }
}

async function listChannels(client: WebClient): Promise<Channel[]> {
  const channels: Channel[] = [];
  for await (const page of client.paginate('conversations.list', {
    types: 'public_channel,private_channel',
    limit: 1000,
  })) {
    channels.push(...((page as { channels?: Channel[] }).channels ?? []));
  }
  return channels;
}

async function checkChannels(client: WebClient, wanted: string[]): Promise<Check[]> {
  const invite = 'Check the name, and type /invite @Countersign in the channel.';
  let listed: Promise<Channel[]> | undefined;
  const find = async (typed: string): Promise<Channel | undefined> => {
    if (/^[CG][A-Z0-9]+$/.test(typed)) return (await client.conversations.info({ channel: typed })).channel;
    listed ??= listChannels(client);
    return (await listed).find(({ name }) => name === typed.replace(/^#/, '').toLowerCase());
  };
  const check = async (typed: string): Promise<Check> => {
    const channel = await find(typed);
    if (!channel) return fail(`Channel ${typed} does not exist, or is private and the app is not in it.`, invite);
    if (channel.is_archived) return fail(`#${channel.name} is archived.`, 'Unarchive it, or choose another channel.');
    return channel.is_member
      ? ok(`The app is in #${channel.name}.`)
      : fail(`The app is not in #${channel.name}.`, invite);
  };
  // One channel may be given by both its name and its id.
  const checks = new Map<string, Check>();
  for (const typed of wanted) {
    const result = await check(typed).catch((error) =>
      verdict(error, `Channel ${typed}`, /^channel_not_found$/, invite),
    );
    checks.set(result.detail, result);
  }
  return [...checks.values()];
}

export async function checkSlack({ slack, admins }: Config, storedChannels: string[]): Promise<Check[]> {
  if (!slack) return [warn('Not set up, so only the API is served.', 'Run: countersign init')];
  const client = clientFor(slack.botToken, slack);
  const hearing = checkHearing(slack);
  try {
    const { team, team_id, user, response_metadata } = await client.auth.test();
    return [
      ok(`SLACK_BOT_TOKEN is ${user} in the Slack workspace ${team}.`),
      checkScopes(response_metadata?.scopes),
      await hearing,
      ...(await Promise.all(admins.map((id) => checkAdmin(client, id, team_id)))),
      ...(await checkChannels(client, [...slack.channels, ...storedChannels])),
    ];
  } catch (error) {
    return [
      verdict(error, 'SLACK_BOT_TOKEN', REFUSED_TOKEN, 'Copy the Bot User OAuth Token from OAuth & Permissions.'),
      await hearing,
      unchecked('Scopes, admins and channels need the bot token.'),
    ];
  }
}
