import type {
  ActionsBlock,
  Button,
  ContextBlock,
  KnownBlock,
  ModalView,
  PlainTextElement,
  RichTextBlock,
  RichTextBlockElement,
  RichTextElement,
  RichTextPreformatted,
  RichTextSection,
  RichTextText,
  SectionBlock,
} from '@slack/types';
import { clip } from '../../domain/text.ts';
import { LIMITS } from './limits.ts';

export interface Message {
  /** For notifications; already escaped. */
  text: string;
  blocks: KnownBlock[];
}

export type Maybe<T> = T | false | undefined | null | '' | 0;

/** Drops the parts whose condition did not hold. */
export function present<T>(...parts: Maybe<T>[]): T[] {
  return parts.filter((part): part is T => !!part);
}

export function plain(text: string, max: number = LIMITS.section): PlainTextElement {
  return { type: 'plain_text', text: clip(text, max) || ' ' };
}

/** Takes mrkdwn, in which all outside text is already escaped. */
export function section(mrkdwn: string, accessory?: SectionBlock['accessory']): SectionBlock {
  return { type: 'section', text: { type: 'mrkdwn', text: clip(mrkdwn, LIMITS.section), verbatim: true }, accessory };
}

/** A message of one section. Takes mrkdwn. */
export function saying(mrkdwn: string): Message {
  return { text: mrkdwn, blocks: [section(mrkdwn)] };
}

/** Small print. Takes mrkdwn, and joins the parts with dots. */
export function context(...parts: Maybe<string>[]): ContextBlock {
  const text = clip(present(...parts).join(' · '), LIMITS.section) || ' ';
  return { type: 'context', elements: [{ type: 'mrkdwn', text, verbatim: true }] };
}

export function button(label: string, actionId: string, value?: string, style?: Button['style']): Button {
  return { type: 'button', text: plain(label, LIMITS.buttonText), action_id: actionId, value, style };
}

/** Slack still reports the click, so `open_link` has a listener that does nothing. */
export function linkButton(label: string, url: string): Button {
  return { ...button(label, 'open_link'), url };
}

export function actions(...elements: Maybe<ActionsBlock['elements'][number]>[]): ActionsBlock | undefined {
  const shown = present(...elements);
  return shown.length > 0 ? { type: 'actions', elements: shown } : undefined;
}

/** Rich text is never parsed, so any text is safe in it. */
export function span(text: string, style?: RichTextText['style']): RichTextText {
  return { type: 'text', text: text || ' ', style };
}

export function paragraph(...elements: Maybe<RichTextElement>[]): RichTextSection {
  return { type: 'rich_text_section', elements: present(...elements) };
}

export function preformatted(text: string, language?: string): RichTextPreformatted {
  return { type: 'rich_text_preformatted', elements: [span(text)], language };
}

export function richText(...elements: Maybe<RichTextBlockElement>[]): RichTextBlock {
  return { type: 'rich_text', elements: present(...elements) };
}

export function modal(
  title: string,
  blocks: KnownBlock[],
  form?: { callbackId: string; submit: string; metadata?: unknown },
): ModalView {
  return {
    type: 'modal',
    title: plain(title, LIMITS.modalTitle),
    blocks,
    close: plain(form ? 'Cancel' : 'Close'),
    ...(form && {
      callback_id: form.callbackId,
      submit: plain(form.submit, LIMITS.modalTitle),
      private_metadata: JSON.stringify(form.metadata ?? null),
    }),
  };
}

/** Cuts text into pieces of at most `max`, at line ends where it can. Joined, they are the text again. */
export function pieces(text: string, max: number): string[] {
  const all: string[] = [];
  for (let start = 0; start < text.length; ) {
    let piece = text.slice(start, start + max);
    if (start + max < text.length) {
      const cut = piece.lastIndexOf('\n') + 1 || piece.lastIndexOf(' ') + 1;
      piece = cut > 0 ? piece.slice(0, cut) : piece.replace(/[\ud800-\udbff]$/, '');
    }
    all.push(piece);
    start += piece.length;
  }
  return all;
}
