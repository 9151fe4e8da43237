/** Slack's maxima, less a margin where its counting is not documented. */
export const LIMITS = {
  /** The JSON of one message's blocks. */
  messageJson: 12_500,
  messageBlocks: 50,
  viewBlocks: 100,
  section: 3000,
  header: 150,
  buttonText: 75,
  optionText: 75,
  options: 100,
  modalTitle: 24,
  input: 3000,
  fallbackText: 300,
} as const;

export function jsonSize(value: unknown): number {
  return JSON.stringify(value).length;
}

/** The fullest rendering that fits: `render` is given ever smaller allowances of characters. */
export function fitted<T>(most: number, render: (allowance: number) => T, max: number = LIMITS.messageJson): T {
  let allowance = most;
  let rendered = render(allowance);
  while (jsonSize(rendered) > max && allowance > 0) {
    allowance = Math.floor(allowance * 0.6);
    rendered = render(allowance);
  }
  return rendered;
}
