import { RE2JS } from 're2js';
import { describeError, Refusal } from './errors.ts';

export type LabelTest = (labels: Record<string, string>) => boolean;

/** `name=value`, `name!=value`, `name=~regex` or `name!~regex`. As in Alertmanager, an absent label is empty. */
export function parseMatcher(text: string): LabelTest {
  const [, name, operator, rest] = /^\s*([\w./-]+)\s*(=~|!~|!=|==?)(.*)$/s.exec(text) ?? [];
  if (!name || !operator || rest === undefined) {
    throw new Refusal('invalid', `"${text}" is not a matcher. Write one like severity=critical or team=~"pay.*".`);
  }
  const value = rest.trim().replace(/^["'“‘](.*)["'”’]$/s, '$1');
  const matches = operator.endsWith('~') ? wholeMatch(value) : (actual: string): boolean => actual === value;
  return (labels) => matches(Object.hasOwn(labels, name) ? (labels[name] ?? '') : '') !== operator.startsWith('!');
}

/** RE2 takes linear time, whatever the pattern. */
function wholeMatch(pattern: string): (text: string) => boolean {
  try {
    const compiled = RE2JS.compile(pattern);
    return (text) => compiled.matches(text);
  } catch (error) {
    throw new Refusal('invalid', `"${pattern}" is not a regular expression: ${describeError(error)}`);
  }
}
