import fc from 'fast-check';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { agentYaml, parseAgents } from '../../../src/agents/resource.ts';
import { agentSpecSchema } from '../../../src/domain/agent.ts';

const HEAD = 'apiVersion: countersign.dev/v1alpha1\nkind: Agent\nspec:\n  displayName: A\n  instruction: Look.\n';

const AWKWARD = [
  ...[
    '“',
    '”',
    '‘',
    '’',
    '"',
    "'",
    '\\',
    '#',
    ': ',
    '- ',
    '---',
    '...',
    '|',
    '>',
    '*',
    '&',
    '!',
    '%',
    '{',
    '[',
    '<<',
    '```',
  ],
  ...['\n', '\n\n', '\r\n', '\t', ' ', '  ', '\u00a0', '\ufeff', '\u2028', '\u0085', '\u202e', '\x1b', '\x7f', '😀'],
  ...['0644', '0o17', '1e3', '.inf', 'null', '~', 'yes', 'no', '09:00', '2027-01-01', 'word', 'long text '.repeat(5)],
];
const text = fc
  .array(fc.oneof({ weight: 9, arbitrary: fc.constantFrom(...AWKWARD) }, fc.string({ unit: 'binary', maxLength: 3 })), {
    minLength: 1,
    maxLength: 8,
    size: 'small',
  })
  .map((parts) => parts.join(''));

it('gives back the same agent and the same text after export and apply', () => {
  const name = fc.constantFrom('watcher', '0644', '123', 'true', 'no', '1e3', 'null');
  fc.assert(
    fc.property(name, text, text, (name, instruction, description) => {
      const { data: spec } = agentSpecSchema.safeParse({
        displayName: 'Watcher',
        description,
        instruction,
        channel: '#ops',
        scope: { namespaces: ['*', name] },
        triggers: [
          { type: 'schedule', every: 'day', at: '9:30' },
          { type: 'incident', matchers: [description] },
        ],
      });
      fc.pre(!!spec);
      const yaml = agentYaml({ name, spec });
      const [back] = parseAgents(yaml);
      expect(back).toMatchObject({ name, spec });
      expect(agentYaml(back)).toBe(yaml);
      expect(parse(yaml, { version: '1.1' }).spec).toEqual(spec);
      expect(yaml).not.toMatch(/[^\P{Cc}\n\t]|\p{Bidi_Control}/u);
    }),
    { seed: 1, numRuns: 500 },
  );
});

it('keeps an ordinary instruction readable', () => {
  const spec = agentSpecSchema.parse({ displayName: 'Watcher', instruction: 'Look at "shop".\n\n- Be brief.\n' });
  expect(agentYaml({ name: 'watcher', spec })).toContain('  instruction: |\n    Look at "shop".\n\n    - Be brief.\n');
});

it('names the line of each wrong field, in whichever document it is', () => {
  const wrong = `${HEAD}---\n${HEAD}  budgets:\n    iterations: 99\n  scoep:\n    namespaces: [shop]\n`;
  expect(() => parseAgents(wrong)).toThrow(/spec\.budgets\.iterations: .* \(line 13\)/);
  expect(() => parseAgents(wrong)).toThrow('spec.scoep: Unknown field (line 14)');
});

it('takes YAML in a code fence, and points at a no-break space', () => {
  const yaml = agentYaml({ name: 'a', spec: agentSpecSchema.parse({ displayName: 'A', instruction: '```\nls\n```' }) });
  expect(parseAgents(`\`\`\`yaml\r\n${yaml}\`\`\`\r\n`)[0].spec).toEqual(parseAgents(yaml)[0].spec);
  expect(() => parseAgents(yaml.replace('kind: ', 'kind:\u00a0'))).toThrow('Line 2 has a no-break space');
});

it.each([
  ['channel: #ops', 'spec.channel: Give text, in quotes if it starts with # (line 6)'],
  ['icon: :eyes:', 'put a value that holds a colon in quotes'],
  ['tools: [diagnose]', 'Give each tool as "name: <tool>"'],
  ['triggers: [{type: cron}]', 'Give a type: schedule, change, incident or deploy'],
  ['triggers: [{type: change, cooldown: 300}]', 'Give a duration such as'],
])('says how to mend %s', (line, message) => {
  expect(() => parseAgents(`${HEAD}  ${line}`)).toThrow(message);
});

it('looks up the lines of the first hundred wrong fields only', () => {
  const unknown = Array.from({ length: 500 }, (_, index) => `k${index}: 1`).join('\n');
  expect(() => parseAgents(HEAD + unknown)).toThrow(/k99: Unknown field \(line 105\)$/);
});
