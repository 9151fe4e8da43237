import { Refusal } from '../domain/errors.ts';
import { clip } from '../domain/text.ts';

export type Labels = Record<string, string>;

export interface Requirement {
  key: string;
  /** `In`, `NotIn`, `Exists` or `DoesNotExist`. */
  operator: string;
  values?: string[];
}

/** The API's own shape. A Service's plain map of labels is `{ matchLabels }`. */
export interface LabelSelector {
  matchLabels?: Labels;
  matchExpressions?: Requirement[];
}

const MAX_LENGTH = 4096;
const NAME = '[A-Za-z\\d](?:[\\w.-]{0,61}[A-Za-z\\d])?';
const KEY = new RegExp(`^(?:[a-z\\d](?:[a-z\\d.-]{0,251}[a-z\\d])?/)?${NAME}$`);
const VALUE = new RegExp(`^(?:${NAME})?$`);

function parseTerm(term: string): Requirement {
  const [, setKey, word, set = ''] = /^(\S+) (in|notin) ?\((.*\S.*)\)$/i.exec(term) ?? [];
  if (setKey) {
    const values = set.split(',').map((value) => value.trim());
    return { key: setKey, operator: word?.toLowerCase() === 'in' ? 'In' : 'NotIn', values };
  }
  const [, key, sign, value = ''] = /^([^\s=!]+) ?(==?|!=) ?(.*)$/.exec(term) ?? [];
  if (key) return { key, operator: sign === '!=' ? 'NotIn' : 'In', values: [value] };
  return term.startsWith('!')
    ? { key: term.slice(1).trim(), operator: 'DoesNotExist' }
    : { key: term, operator: 'Exists' };
}

/** Reads what `kubectl -l` takes. Empty text selects everything. */
export function parseSelector(text: string): LabelSelector {
  if (text.length > MAX_LENGTH) throw new Refusal('invalid', `A label selector may have ${MAX_LENGTH} characters.`);
  const clean = text
    .replace(/["'`“”‘’]/g, '')
    .replace(/\s+/g, ' ')
    .trim();
  const terms = clean ? clean.split(/,(?![^()]*\))/) : [];
  const matchExpressions = terms.map((term) => {
    const requirement = parseTerm(term.trim());
    if (KEY.test(requirement.key) && (requirement.values ?? []).every((value) => VALUE.test(value))) return requirement;
    throw new Refusal(
      'invalid',
      `Cannot read "${clip(term.trim(), 80)}" in the label selector. Write it like: app=web,tier in (api,db),!canary`,
    );
  });
  return { matchExpressions };
}

function requirementsOf({ matchLabels, matchExpressions }: LabelSelector): Requirement[] {
  const equalities = Object.entries(matchLabels ?? {}).map(([key, value]) => ({
    key,
    operator: 'In',
    values: [value],
  }));
  return [...equalities, ...(matchExpressions ?? [])];
}

function meets({ key, operator, values }: Requirement, labels: Labels): boolean {
  const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
  const isListed = value !== undefined && !!values?.includes(value);
  if (operator === 'In') return isListed;
  if (operator === 'NotIn') return !isListed;
  return operator === (value === undefined ? 'DoesNotExist' : 'Exists');
}

/** As in Kubernetes, an empty selector matches everything and an absent one nothing. */
export function matchesSelector(selector: string | LabelSelector | undefined, labels: Labels | undefined): boolean {
  if (selector === undefined || selector === null) return false;
  const { matchLabels, matchExpressions } = typeof selector === 'string' ? parseSelector(selector) : selector;
  for (const key in matchLabels) if (labels?.[key] !== matchLabels[key]) return false;
  return (matchExpressions ?? []).every((requirement) => meets(requirement, labels ?? {}));
}

/** The text that the API server takes as `labelSelector`. */
export function formatSelector(selector: LabelSelector): string {
  return requirementsOf(selector)
    .map(({ key, operator, values = [] }) => {
      if (operator === 'Exists') return key;
      if (operator === 'DoesNotExist') return `!${key}`;
      if (values.length === 1) return `${key}${operator === 'In' ? '=' : '!='}${values[0]}`;
      return `${key} ${operator.toLowerCase()} (${values.join(',')})`;
    })
    .join(',');
}
