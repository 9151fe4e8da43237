import { Refusal } from '../../domain/errors.ts';
import { redact } from '../../domain/redact.ts';
import { clip, plural } from '../../domain/text.ts';
import { plainTyped } from '../blocks/text.ts';
import type { Slack } from '../context.ts';
import type { Heard, SharedFile } from '../inbox.ts';

const MAX_PAGES = 5;
const MAX_PARENT_CHARS = 4000;
const MAX_REPLY_CHARS = 1500;
const MAX_THREAD_CHARS = 9000;
const MAX_FILES = 5;
const MAX_FILE_BYTES = 5_000_000;
const FILE_PREVIEW_CHARS = 2000;

const TEXT_KEYS = ['pretext', 'title', 'text', 'value', 'fallback', 'footer'];
const PART_KEYS = ['blocks', 'attachments', 'fields', 'elements', 'rows', 'tasks', 'body'];

export interface ThreadMessage {
  ts?: string;
  user?: string;
  bot_id?: string;
  username?: string;
  bot_profile?: { name?: string };
  text?: string;
  files?: SharedFile[];
}

function textsIn(node: unknown): string[] {
  if (typeof node === 'string') return [plainTyped(node)];
  if (Array.isArray(node)) return node.flatMap(textsIn);
  if (!node || typeof node !== 'object' || ('type' in node && node.type === 'button')) return [];
  return [...TEXT_KEYS, ...PART_KEYS].flatMap((key) => textsIn((node as Record<string, unknown>)[key]));
}

/** Everything a message says. Alerts often have an empty `text`, with the content in blocks or attachments. */
function textOfMessage(message: object): string {
  const texts = [...new Set(textsIn(message))].filter(Boolean).slice(0, 300);
  return texts.filter((text, index) => !texts.slice(0, index).some((earlier) => earlier.includes(text))).join('\n');
}

/** What a question carries besides its own text: a forwarded message, a pasted table or a link's preview. */
export function attachedTo({ attachments }: Heard): string {
  const text = textOfMessage({ attachments });
  return text && `Attached to the question:\n${clip(redact(text), MAX_PARENT_CHARS)}`;
}

export async function readThread(
  { web }: Slack,
  channel: string,
  ts: string,
  oldest?: string,
): Promise<ThreadMessage[]> {
  const messages: ThreadMessage[] = [];
  let cursor: string | undefined;
  for (let page = 0; page === 0 || (cursor && page < MAX_PAGES); page++) {
    const reply = await web.conversations.replies({ channel, ts, oldest, cursor, limit: 1000 });
    messages.push(...((reply.messages ?? []) as ThreadMessage[]));
    cursor = reply.response_metadata?.next_cursor;
  }
  return messages;
}

/** The first message and the latest ones, as text for the agent. */
export function transcript(messages: ThreadMessage[]): string {
  const [first, ...replies] = messages.map((message, index) => {
    const author = message.username ?? message.bot_profile?.name ?? `@${message.user}`;
    return `${author}: ${clip(redact(textOfMessage(message)), index === 0 ? MAX_PARENT_CHARS : MAX_REPLY_CHARS)}`;
  });
  if (!first) return '';
  let used = first.length;
  const latest = replies.toReversed().filter((reply) => {
    used += reply.length;
    return used <= MAX_THREAD_CHARS;
  });
  const left = replies.length - latest.length;
  return [
    'Said in this thread:',
    first,
    ...(left > 0 ? [`(${plural(left, 'message')} left out)`] : []),
    ...latest.reverse(),
  ].join('\n');
}

export interface TextFile {
  id: string;
  name: string;
  text: string;
}

function isText({ mimetype = '', name = '' }: SharedFile): boolean {
  return /^text\/|json|yaml/.test(mimetype) || /\.(json|ya?ml|txt|log|csv)$/i.test(name);
}

async function download({ web }: Slack, { id, name = id, size = 0, url_private = '' }: SharedFile): Promise<TextFile> {
  // A file can be a link to anywhere, and the request carries the bot's token.
  const url = URL.parse(url_private);
  const atSlack =
    url?.origin === new URL(web.slackApiUrl).origin || /^https:\/\/[\w.-]+\.slack\.com$/.test(url?.origin ?? '');
  if (!url || !atSlack) throw new Refusal('invalid', 'it is not stored in Slack');
  if (size > MAX_FILE_BYTES) throw new Refusal('invalid', 'it is larger than 5 MB');
  const response = await fetch(url, {
    headers: { authorization: `Bearer ${web.token}` },
    signal: AbortSignal.timeout(20_000),
  });
  if (!response.ok) throw new Refusal('invalid', `Slack answered ${response.status}`);
  return { id, name, text: await response.text() };
}

/** The latest uploads that are text, and a note for the agent on each upload. */
export async function readFiles(slack: Slack, shared: SharedFile[]): Promise<{ files: TextFile[]; notes: string[] }> {
  const files: TextFile[] = [];
  const notes: string[] = [];
  for (const file of shared.slice(-MAX_FILES)) {
    try {
      if (!isText(file)) throw new Refusal('invalid', 'it is not text');
      const read = await download(slack, file);
      files.push(read);
      notes.push(
        `Uploaded ${read.name} (${plural(read.text.length, 'character')}):\n${clip(redact(read.text), FILE_PREVIEW_CHARS)}`,
      );
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      notes.push(`Uploaded ${file.name ?? 'a file'}, which could not be read: ${error.message}.`);
    }
  }
  return { files, notes };
}
