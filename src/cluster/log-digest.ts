import { stripVTControlCharacters } from 'node:util';
import { MASK, redact } from '../domain/redact.ts';
import { clip, plural } from '../domain/text.ts';
import { splitLines } from './lines.ts';
import { shapeOf } from './text-shape.ts';

const MAX_LINE_READ = 8000;
const MAX_LINE_SHOWN = 600;
/** Different lines remembered, for errors and for the rest each. */
const MAX_REMEMBERED = 300;
const FIRST_ERRORS = 5;
const LAST_LINES = 5;
const TRACE_LINES = 4;
const NOTE_ROOM = 100;

const ERROR =
  /error|exception|fatal|panic|fail|traceback|caused by|denied|refused|forbidden|unauthori[sz]ed|timed? ?out|killed|out of memory|\boom\b|cannot|can't|unable|could not|not found|no such|invalid|missing|segfault|\b(?:err|crit|critical|emerg|severe)\b|^[EF]\d{4} /i;
const NO_ERROR = /\b(?:err|errors?|fail(?:ed|ures?))"?[=:] ?(?:0\b|null|nil|false|"")|\b(?:0|no) (?:errors|fail\w+)/gi;
/** A line whose value is on the next one, which has to be masked together with it. */
const OPENS_VALUE = /(?:\bname"?: ?\S{1,120}|: [|>][+-]?)$/;

interface Entry {
  /** The latest line of this shape, and its number. */
  text: string;
  line: number;
  count: number;
  /** The line before, where that says what this one holds. */
  lead: string;
}

/** A slice keeps the whole chunk that it was cut from alive; this copy does not. */
function detach(text: string): string {
  return Buffer.from(text).toString();
}

/** The most recent different lines, and the first few for good. */
class FoldedLines {
  readonly first: Entry[] = [];
  private readonly byShape = new Map<string, Entry>();

  constructor(private readonly keepFirst: number) {}

  add(shape: string, text: string, line: number, lead: string): void {
    const known = this.byShape.get(shape);
    if (known) {
      known.count++;
      known.line = line;
      known.text = detach(text);
      known.lead = lead;
      return;
    }
    const entry = { text: detach(text), line, count: 1, lead };
    if (this.first.length < this.keepFirst) this.first.push(entry);
    this.byShape.set(detach(shape), entry);
    if (this.byShape.size < 2 * MAX_REMEMBERED) return;
    const forgotten = new Set(this.newestFirst().slice(MAX_REMEMBERED));
    for (const kept of this.first) forgotten.delete(kept);
    for (const [key, old] of this.byShape) if (forgotten.has(old)) this.byShape.delete(key);
  }

  newestFirst(): Entry[] {
    return [...this.byShape.values()].sort((a, b) => b.line - a.line);
  }
}

function mask(text: string, lead: string): string {
  return lead ? (redact(`${lead}\n${text}`).split('\n').at(-1) ?? MASK) : redact(text);
}

function render({ text, count, lead }: Entry, maxLength: number): string {
  const masked = mask(text, lead);
  const repeats = count > 1 ? ` [x${count}]` : '';
  const room = maxLength - repeats.length;
  if (masked.length <= room) return masked + repeats;
  // A structured line often ends with its error.
  const ending = masked.slice(-Math.ceil(room / 3)).replace(/^[\udc00-\udfff]/, '');
  return clip(masked, room - ending.length) + ending + repeats;
}

function select(errors: FoldedLines, others: FoldedLines, total: number, maxChars: number): string {
  const newestErrors = errors.newestFirst();
  const newest = [...newestErrors, ...others.newestFirst()].sort((a, b) => b.line - a.line);
  const byImportance = new Set([
    ...newestErrors.slice(0, 1),
    ...newest.slice(0, 1),
    ...errors.first.slice(0, 1),
    ...newest.slice(0, LAST_LINES),
    ...errors.first,
    ...newestErrors,
    ...others.first,
    ...newest,
  ]);
  let room = maxChars - NOTE_ROOM;
  const maxLength = Math.max(40, Math.min(MAX_LINE_SHOWN, Math.floor(room / 2) - 1));
  const shown = new Map<Entry, string>();
  for (const entry of byImportance) {
    const text = render(entry, maxLength);
    if (text.length >= room) break;
    room -= text.length + 1;
    shown.set(entry, text);
  }
  const inOrder = [...shown].sort(([a], [b]) => a.line - b.line);
  const lines = inOrder.map(([, text]) => text);
  const omitted = inOrder.reduce((rest, [{ count }]) => rest - count, total);
  if (omitted === 0) return lines.join('\n');
  const kept = newestErrors.every((entry) => shown.has(entry)) ? 'errors' : 'only some errors';
  return [
    `[${omitted.toLocaleString('en-US')} of ${plural(total, 'line')} omitted; ${kept} and the end kept]`,
    ...lines,
  ].join('\n');
}

/**
 * A masked log of at most `maxChars` (200 or more); empty if the log is. Lines that differ only in times and ids are
 * shown once, where they last occurred, with `[xN]`. Errors and the end are the last to be cut.
 * With `containing`, only lines that hold that text in any letter case count.
 */
export async function digestLog(chunks: AsyncIterable<string>, maxChars: number, containing = ''): Promise<string> {
  const wanted = containing.toLowerCase();
  const errors = new FoldedLines(FIRST_ERRORS);
  const others = new FoldedLines(2);
  let total = 0;
  let traceLeft = 0;
  let inPrivateKey = false;
  let lead = '';
  for await (const lines of splitLines(chunks, MAX_LINE_READ)) {
    for (const raw of lines) {
      let text = (raw.includes('\x1b') ? stripVTControlCharacters(raw) : raw).trimEnd();
      if (!text) continue;
      if (inPrivateKey && /(?:^|\s)[\w+/=]{16,}$|^[\w+/=]+$|-----END |Proc-Type:|DEK-Info:/.test(text)) {
        inPrivateKey = !text.includes('-----END ');
        text = MASK;
      } else {
        inPrivateKey = text.includes('PRIVATE KEY') && text.includes('-----BEGIN ') && !text.includes('-----END ');
      }
      const isError = ERROR.test(text) && ERROR.test(text.replace(NO_ERROR, ''));
      const isTrace = !isError && traceLeft > 0 && /^\s/.test(text);
      traceLeft = isError ? TRACE_LINES : isTrace ? traceLeft - 1 : 0;
      // Searching unmasked text would let a credential be guessed letter by letter.
      const isWanted =
        !wanted || (text.toLowerCase().includes(wanted) && mask(text, lead).toLowerCase().includes(wanted));
      if (isWanted) (isError || isTrace ? errors : others).add(shapeOf(text), text, ++total, lead);
      const continuesBlock = /[|>][+-]?$/.test(lead) && text.search(/\S/) > lead.search(/\S/);
      if (!continuesBlock) lead = OPENS_VALUE.test(text.slice(-140)) ? detach(text) : '';
    }
  }
  return select(errors, others, total, maxChars);
}
