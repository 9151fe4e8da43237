import { isPerson, SHARED_TOKEN } from '../../domain/actor.ts';
import { clip } from '../../domain/text.ts';
import { LIMITS } from './limits.ts';

/** For mrkdwn: the text can then mention nobody and link nowhere. */
export function escapeText(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}

/** Inline code in mrkdwn. */
export function code(text: string): string {
  return `\`${escapeText(text.replaceAll('`', 'ˋ').replace(/\s+/g, ' '))}\``;
}

/** A person, a user group, or a name for whatever else can act. */
export function mention(id: string): string {
  if (isPerson(id)) return `<@${id}>`;
  if (/^S[A-Z0-9]+$/.test(id)) return `<!subteam^${id}>`;
  return id === SHARED_TOKEN.id ? 'the API token' : 'Countersign';
}

/** Shown in each reader's own time zone. */
export function time(date: Date, format = '{date_short_pretty} {time}'): string {
  return `<!date^${Math.floor(date.getTime() / 1000)}^${format}|${date.toISOString().slice(0, 16).replace('T', ' ')} UTC>`;
}

/** A message's notification text. Slack fetches URLs that it finds there, so they are broken up. */
export function fallbackText(text: string): string {
  return escapeText(clip(text, LIMITS.fallbackText)).replace(/(:\/\/|\bwww\.)/gi, '\u200b$1\u200b');
}

/** What a person typed, without Slack's markup or their keyboard's typography. */
export function plainTyped(text: string): string {
  return text
    .replace(/<([^<>|]*)(?:\|([^<>]*))?>/g, (_, target: string, label?: string) => {
      if (target.startsWith('#')) return `#${label || target.slice(1)}`;
      if (/^[@!]/.test(target)) return `@${(label || target.slice(1)).replace(/^@/, '')}`;
      if (!label) return target;
      return target.replace(/^(https?:\/\/|mailto:|tel:)/, '') === label || target === label
        ? label
        : `${label} (${target})`;
    })
    .replaceAll('&lt;', '<')
    .replaceAll('&gt;', '>')
    .replaceAll('&amp;', '&')
    .replace(/[“”„]/g, '"')
    .replace(/[‘’]/g, "'")
    .replace(/[\u200b\u2060\ufeff]/g, '')
    .replace(/\p{Zs}/gu, ' ')
    .replace(/(^|\s)—(?=\w)/g, '$1--')
    .replace(/(^|\s)–(?=[a-z])/gi, '$1-')
    .trim();
}

/** Only the words of it, in lower case: `*Pause!*` gives `pause`. */
export function plainWords(text: string): string {
  return plainTyped(text)
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]+/gu, ' ')
    .trim();
}
