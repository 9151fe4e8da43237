import { Document, visit } from 'yaml';
import { type Agent, type AgentSpec, API_VERSION, agentResourceSchema } from '../domain/agent.ts';
import { Refusal } from '../domain/errors.ts';
import { escapeCharacter } from '../domain/text.ts';
import { invalid, validate } from '../domain/validate.ts';
import { parsePasted } from '../domain/yaml.ts';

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
  const documents = parsePasted(yaml);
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

function agentResource({ name, spec }: Pick<Agent, 'name' | 'spec'>): object {
  return { apiVersion: API_VERSION, kind: 'Agent', metadata: { name }, spec };
}

/** Characters that editors and terminals drop or act on, which JSON's quoting leaves as they are. */
const INVISIBLE = /[\x7f-\x9f\p{Bidi_Control}\u2028\u2029\ufeff\ufffd-\uffff]/gu;

/** Unquoted, these would be read back as typed quotes, or lose blanks or control characters. */
const NEEDS_QUOTES = /^[\s“”„‘’]|[^\P{Cc}\n\t]|[^\S\n]$|\n\s*\n$/u;

/** Reads back as exactly this agent, also in tools that read YAML 1.1. */
export function agentYaml(agent: Pick<Agent, 'name' | 'spec'>): string {
  const document = new Document(agentResource(agent), { aliasDuplicateObjects: false, compat: 'yaml-1.1' });
  visit(document, {
    Scalar(_, node): void {
      const text = typeof node.value === 'string' ? node.value : '';
      if (NEEDS_QUOTES.test(text) || text.search(INVISIBLE) >= 0) node.type = 'QUOTE_DOUBLE';
    },
  });
  return document.toString({ lineWidth: 0, doubleQuotedAsJSON: true }).replace(INVISIBLE, escapeCharacter);
}
