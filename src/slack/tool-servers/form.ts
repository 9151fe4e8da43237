import type { ModalView } from '@slack/types';
import { type Access, requireAdmin } from '../../access/roles.ts';
import { loadSettings } from '../../access/settings.ts';
import { changeSetting } from '../../agents/administer.ts';
import { Refusal } from '../../domain/errors.ts';
import { nameSchema } from '../../domain/names.ts';
import type { RemoteServer } from '../../domain/tool-server.ts';
import { invalid, validate } from '../../domain/validate.ts';
import { context, modal } from '../blocks/layout.ts';
import type { Slack } from '../context.ts';
import { choiceField, type Field, listField, numberField, textField } from '../home/forms/fields.ts';
import { applyEdits, entered, type FormView, inline, inputs, readForm } from '../home/forms/form.ts';
import { onClick, onSubmit } from '../interactions.ts';

const SAVE = 'server_save';

const headerLines = listField('headersEnv', 'Other headers', {
  lines: true,
  placeholder: 'X-Api-Key: TICKETS_API_KEY',
  hint: 'One a line: the header, then the variable that holds its value.',
});

const headersField: Field = {
  ...headerLines,
  element: (value) => headerLines.element(Object.entries(value ?? {}).map(([header, name]) => `${header}: ${name}`)),
  parse(typed): object | undefined {
    const lines = headerLines.parse(typed) as string[] | undefined;
    const pairs = lines?.map((line) => line.split(/\s*[:=]\s*/)).map(([header, ...name]) => [header, name.join(':')]);
    return pairs && Object.fromEntries(pairs);
  },
};

const NAME = textField('name', 'Name', { required: true, max: 63, placeholder: 'tickets' });

const FIELDS = [
  textField('url', 'Address', { required: true, max: 500, placeholder: 'https://tickets.example.com/mcp' }),
  choiceField(
    'transport',
    'Transport',
    [
      { value: 'http', label: 'Streamable HTTP' },
      { value: 'sse', label: 'Legacy SSE' },
    ],
    { required: true },
  ),
  textField('bearerTokenEnv', 'Bearer token variable', { placeholder: 'TICKETS_TOKEN' }),
  headersField,
  textField('oauth.issuer', 'OAuth issuer', { hint: 'For client credentials. Only this server is given the secret.' }),
  textField('oauth.clientId', 'OAuth client id'),
  textField('oauth.clientSecretEnv', 'OAuth secret variable'),
  textField('oauth.scope', 'OAuth scope'),
  numberField('timeoutSeconds', 'Seconds a call may take', { placeholder: '60' }),
];

function serverForm(name?: string, server: Partial<RemoteServer> = { transport: 'http' }): ModalView {
  const note = context("Type no secret here, only names of variables in Countersign's environment.");
  const blocks = [note, ...inputs(name ? FIELDS : [NAME, ...FIELDS], server)];
  return modal(name ?? 'Connect a tool server', blocks, {
    callbackId: SAVE,
    submit: name ? 'Save' : 'Connect',
    metadata: name,
  });
}

function gone(name: string): Refusal {
  return new Refusal('not_found', `Tool server "${name}" has been removed. Connect it again.`);
}

async function connect({ core }: Slack, access: Access, view: FormView): Promise<void> {
  const name = validate(nameSchema, entered(view, NAME.path)[0]?.trim().toLowerCase());
  await changeSetting(core, access, 'toolServer', name, (current) => {
    if (current) throw invalid([{ path: NAME.path, message: `A server named "${name}" exists. Choose another name.` }]);
    return readForm<RemoteServer>(FIELDS, view);
  });
}

export function registerServerForm(slack: Slack): void {
  const { core } = slack;
  onClick(slack, 'server_connect', ({ access, open }) => {
    requireAdmin(access);
    return open(serverForm());
  });
  onClick(slack, 'server_edit', async ({ access, value, open }) => {
    requireAdmin(access);
    const server = (await loadSettings(core.db)).toolServer.get(value);
    if (!server) throw gone(value);
    await open(serverForm(value, server));
  });
  onSubmit<string | null>(slack, SAVE, async ({ access, view, metadata: name }) => {
    const edit = (current?: RemoteServer): RemoteServer => {
      if (!current) throw gone(name ?? '');
      return applyEdits(FIELDS, view, current);
    };
    const save = (): Promise<void> =>
      name ? changeSetting(core, access, 'toolServer', name, edit) : connect(slack, access, view);
    await inline(view, save, (path) => path || NAME.path);
    return undefined;
  });
}
