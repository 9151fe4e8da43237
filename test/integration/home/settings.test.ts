import { expect, it } from 'vitest';
import { loadSettings } from '../../../src/access/settings.ts';
import { changeSetting } from '../../../src/agents/administer.ts';
import { installSettings, SETTING_KINDS, type SettingKind } from '../../../src/domain/settings.ts';
import { CHANNELS, GROUPS, textOf, USERS } from '../../../src/sandbox/slack/stand-in.ts';
import { PAGES } from '../../../src/slack/home/settings/pages.ts';
import { spend } from '../../../src/store/schema.ts';
import { clickFor, homeText, useApp, visit } from './helpers.ts';

const app = useApp({ model: false, env: { COUNTERSIGN_CHANNELS: '', TEAM_KEY: 'team-key-0123456789' } });
const admin = () => app().slack.as(USERS.admin);
const settings = () => loadSettings(app().core.db);

async function edit(page: string, name: string) {
  await visit(admin(), 'Settings', page);
  await clickFor(admin(), 'Edit', name);
}

it('leads a first visit through set-up, one step at a time', async () => {
  await visit(admin(), 'Allow a channel');
  expect(await admin().submit({ Channel: '#partners' })).toEqual({ allowOutsiders: expect.stringContaining('shared') });
  expect(await admin().submit({ Channel: '#ops' })).toEqual({});
  await visit(admin(), 'Add a model');
  expect(await admin().submit({ Name: 'Team' })).toEqual({ apiKeyEnv: expect.stringContaining('is not set') });
  expect(await admin().submit({ 'Key variable': 'TEAM_KEY', 'Base URL': app().model.url })).toEqual({});
  await homeText(admin()).toContain('Next step: Ask a first question');
  await admin().click(admin().home(), 'Hide set-up');
  await homeText(admin()).not.toContain('Next step');
});

it('has a page for every kind of setting but tool servers', () => {
  expect([...PAGES.map(({ kind }) => kind), 'toolServer'].sort()).toEqual(Object.keys(SETTING_KINDS).sort());
});

it.each<[SettingKind, Record<string, string | string[]>, string, object]>([
  ['workspace', { Name: 'shop', Namespaces: 'web db' }, 'shop', { namespaces: ['web', 'db'] }],
  [
    'role',
    { 'Or a user group': GROUPS.oncall, 'Role for everything': 'viewer', 'Approver in workspaces': ['shop'] },
    GROUPS.oncall,
    { grants: [{ role: 'viewer' }, { role: 'approver', workspace: 'shop' }] },
  ],
  [
    'channel',
    { Channel: '#alerts', 'Default agent': 'nodeops', 'Default cluster': 'sandbox', Workspace: 'shop' },
    CHANNELS.alerts,
    { agent: 'nodeops', cluster: 'sandbox', workspace: 'shop' },
  ],
  [
    'policy',
    { Name: 'strict', 'Two approvers': 'on', 'Redaction patterns': 'acct-\\d{4,6}\nkey [a-z]+' },
    'strict',
    { twoApprovers: true, readOnly: false, redact: ['acct-\\d{4,6}', 'key [a-z]+'] },
  ],
  ['identity', { Person: 'Approver', 'Kubernetes user': 'on-call' }, USERS.approver, { user: 'on-call', groups: [] }],
  ['mute', { Name: 'quiet', Namespace: 'Batch' }, 'quiet', { namespace: 'batch' }],
  ['chartRepository', { Name: 'own', URL: 'http://127.0.0.1:9/charts' }, 'own', { url: 'http://127.0.0.1:9/charts' }],
])('adds a %s, and saves it again unchanged', async (kind, answers, name, value) => {
  const { label = '', noun } = PAGES.find((page) => page.kind === kind) ?? {};
  await visit(admin(), 'Settings', label, `Add ${noun}`);
  expect(await admin().submit(answers)).toEqual({});
  const added = (await settings())[kind].get(name);
  expect(added).toMatchObject(value);
  await clickFor(admin(), 'Edit', name);
  expect(await admin().submit()).toEqual({});
  expect((await settings())[kind].get(name)).toEqual(added);
});

it('refuses a name that is taken, and a role for a guest', async () => {
  await visit(admin(), 'Settings', 'Roles', 'Add role');
  expect(await admin().submit({ Person: 'Viewer' })).toEqual({ name: expect.stringContaining('already under Roles') });
  await admin().submit({ Person: 'Guest', 'Role for everything': 'viewer' });
  expect(textOf(admin().modal())).toContain('cannot hold a role');
});

it('changes only the fields that the admin changed', async () => {
  await edit('Limits', 'install');
  await changeSetting(app().core, app().admin, 'install', 'install', () => ({ paused: true, cardsPerHour: 9 }));
  await admin().submit({ 'US dollars a month': 50, 'On-call group': GROUPS.oncall });
  expect(installSettings(await settings())).toMatchObject({
    paused: true,
    cardsPerHour: 9,
    monthlyDollars: 50,
    onCallGroup: GROUPS.oncall,
  });

  await edit('Clusters', 'sandbox');
  await admin().submit({ Model: 'team', 'Price of a CPU core': 21.5 });
  expect((await settings()).cluster.get('sandbox')).toEqual({
    enabled: true,
    model: 'team',
    aliases: [],
    prices: { cpuCore: 21.5 },
  });
});

it('removes an entry, unless something uses it', async () => {
  await edit('Workspaces', 'shop');
  await admin().click(admin().modal(), 'Remove');
  expect(textOf(admin().modal())).toContain('is used by');
  await edit('Mutes', 'quiet');
  await admin().click(admin().modal(), 'Remove');
  expect((await settings()).mute.size).toBe(0);
});

it('shows spend by agent and cluster', async () => {
  const day = new Date().toISOString().slice(0, 10);
  await app().core.db.insert(spend).values({ day, agent: 'nodeops', cluster: 'sandbox', tokens: 1200, cost: 10 });
  await visit(admin(), 'Settings', 'Spend');
  await homeText(admin()).toMatch(/20% of the cap.*`nodeops` {2}1,200 tokens · \$10\.00.*By cluster.*`sandbox`/s);
});
