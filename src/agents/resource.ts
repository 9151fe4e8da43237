import { stringify } from 'yaml';
import { type Agent, type AgentSpec, API_VERSION, agentResourceSchema } from '../domain/agent.ts';
import { Refusal } from '../domain/errors.ts';
import { invalid, validate } from '../domain/validate.ts';
import { parseYaml } from '../domain/yaml.ts';

export interface AgentDocument {
  name?: string;
  spec: AgentSpec;
  /** Rewrites a refusal about fields of the spec so that it names their lines. */
  locate(error: unknown): unknown;
}

function withLines(error: unknown, lineOf: (path: string[]) => number, prefix: string[]): unknown {
  if (!(error instanceof Refusal) || error.problems.length === 0) return error;
  return invalid(
    error.problems.map(({ path, message }) => {
      const keys = [...prefix, ...path.split('.').filter(Boolean)];
      return { path: keys.join('.'), message: `${message} (line ${lineOf(keys)})` };
    }),
  );
}

export function parseAgents(yaml: string): AgentDocument[] {
  const documents = parseYaml(yaml);
  if (documents.length === 0) throw new Refusal('invalid', 'The YAML is empty. Give at least one Agent.');
  return documents.map(({ value, lineOf }) => {
    try {
      const { metadata, spec } = validate(agentResourceSchema, value);
      return { name: metadata.name, spec, locate: (error) => withLines(error, lineOf, ['spec']) };
    } catch (error) {
      throw withLines(error, lineOf, []);
    }
  });
}

export function agentResource({ name, spec }: Pick<Agent, 'name' | 'spec'>): object {
  return { apiVersion: API_VERSION, kind: 'Agent', metadata: { name }, spec };
}

export function agentYaml(agent: Pick<Agent, 'name' | 'spec'>): string {
  return stringify(agentResource(agent), {
    lineWidth: 0,
    aliasDuplicateObjects: false,
    // Unquoted, these would be read back as typed quotes or as octal numbers.
    customTags: (tags) => [
      { tag: '!quoted', default: true, test: /^([“”„‘’].*[“”‘’]|0[0-7]+)$/s, resolve: (text: string) => text },
      ...tags,
    ],
  });
}
