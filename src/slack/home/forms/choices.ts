import { createHash } from 'node:crypto';
import type { PlainTextOption, StaticSelect } from '@slack/types';
import { plain } from '../../blocks/layout.ts';
import { LIMITS } from '../../blocks/limits.ts';

/** A bare string is its own label. The value '' stands for "none". */
export type Choice = string | { value: string; label: string; description?: string };

export function choiceValue(choice: Choice): string {
  return typeof choice === 'string' ? choice : choice.value;
}

/** Slack takes 1 to 75 characters as an option's value, and a kubeconfig context's name can be longer. */
export function optionKey(value: string): string {
  return value.length > LIMITS.optionText ? createHash('sha256').update(value).digest('hex') : value || '-';
}

/** The value that Slack's `key` stands for. One that is no longer offered is left for the core to refuse. */
export function chosenValue(choices: Choice[], key: string): string {
  return ['', ...choices.map(choiceValue)].find((value) => optionKey(value) === key) ?? key;
}

export function option(choice: Choice): PlainTextOption {
  const { value, label, description } = typeof choice === 'string' ? { value: choice, label: choice } : choice;
  return {
    text: plain(label, LIMITS.optionText),
    value: optionKey(value),
    ...(description && { description: plain(description, LIMITS.optionText) }),
  };
}

export function chunks<T>(items: T[], size: number): T[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, n) => items.slice(n * size, (n + 1) * size));
}

/** A menu holds 100 options, or 100 groups of as many. */
export function menu(options: PlainTextOption[]): Pick<StaticSelect, 'options' | 'option_groups'> {
  if (options.length <= LIMITS.options) return { options };
  return {
    option_groups: chunks(options, LIMITS.options).map((group) => ({
      label: plain(`From ${group[0]?.text.text}`, LIMITS.optionText),
      options: group,
    })),
  };
}

export function select(actionId: string, placeholder: string, choices: Choice[], chosen = ''): StaticSelect {
  const options = choices.map(option);
  return {
    type: 'static_select',
    action_id: actionId,
    placeholder: plain(placeholder, LIMITS.header),
    ...menu(options),
    initial_option: options.find(({ value }) => value === optionKey(chosen)),
  };
}
