import { isCredentialName, isHarmlessValue } from './credential-names.ts';

export const MASK = '[redacted]';

// Every repetition below is bounded, anchored at the start of a word, or consumed by its match: time stays linear.
const PRIVATE_KEY = /-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----[\s\S]*?(?:-----END [A-Z ]{1,50}-----|$)/g;
const TOKEN_SHAPES = new RegExp(
  `(?<![\\w-])(?:${[
    /eyJ[\w-]{8,}\.[\w-]{4,}\.[\w-]*/,
    /(?:xox[a-z]|xapp)-[\w.-]{8,}/,
    /sk-(?:ant|proj)-[\w-]{8,}|sk-[A-Za-z\d]{20,}/,
    /(?:gh[pousr]|github_pat|npm|hf|glsa|dop_v1|whsec)_(?=[a-z_]{0,40}[A-Z\d])\w{20,}/,
    /glpat-[\w-]{16,}/,
    /[sr]k_(?:live|test)_\w{8,}/,
    /(?:AKIA|ASIA)[A-Z\d]{16}/,
    /AIza[\w-]{30,}|ya29\.[\w-]{20,}/,
    /SG\.[\w-]{16,}\.[\w-]{16,}/,
    /hv[sb]\.[\w-]{20,}/,
    /AGE-SECRET-KEY-\w{20,}/,
    /LS0tLS1CRUdJTi[\w+/]{40,}={0,2}/,
  ]
    .map((shape) => shape.source)
    .join('|')})`,
  'g',
);

/** In each, the first group stays and the rest of the match is the credential. */
const AFTER_A_PREFIX = [
  /(:\/\/[^\s:/"'[]{0,100}:)(?!\d{1,5}[/?,]|\$[({]\w{1,100}[)}]@)(?:(?!:\/\/)[^\s"']){1,300}(?=@(?!sha\d))/g,
  /(:\/\/)[\w.~%+-]{16,300}(?=@(?!sha\d))/g,
  /((?<![\w.-])[\w.-]{1,64}:)[^\s"':]{1,200}(?=@(?:tcp|unix)\()/g,
  /(hooks\.slack\.com\/\w{1,20}\/|discord(?:app)?\.com\/api\/webhooks\/)[\w/-]+/g,
  /([?&](?:key|sig|signature|x-amz-signature|x-goog-signature|auth)=)[^\s&"'\\]+/gi,
  /(\b[Bb]earer )(?![A-Za-z][a-z]{0,15}(?![\w~+/=-]))[\w.~+/=-]{6,}/g,
  /(\bBasic )(?=[A-Za-z]{0,200}[\d+/=])[A-Za-z\d+/]{12,}={0,2}/g,
  /(\bcurl [^\n]{0,200}?(?:-u|--user) ["']?[^\s:]{1,100}:)(?!\$)[^\s"']+/g,
  /(\b(?:mysql\w{0,10}|mariadb) (?:[^\n]{0,200}? )?-p|\bredis-cli (?:[^\n]{0,200}? )?-a )(?!\$)[^\s"']+/g,
];

/** A failed database query quotes its values, up to the stack trace. */
const QUERY_VALUES = /(?<=\nparams: )[\s\S]*?(?=\n {4}at |$)/g;

const NAME_AND_SEPARATOR =
  /(?<![\w.-])(?:([\w.-]{2,120})(?:\\{0,7}["'])?[ \t]{0,20}(=>|:=|=|:)[ \t]{0,40}|(--[\w-]{2,60})(?: {1,4}(?!-)|\\?",\s{0,40}(?=\\?"[^-])))/g;
/** An environment variable as YAML, JSON or Go prints it, up to its value. */
const VARIABLE = /\bname\\?"?: ?\\?["']?([\w.-]{2,120})\\?["']?,?\s{0,80}\\?"?value\\?"?(:) ?/gi;

const SCHEME = /(?:Bearer|Basic|Token|Digest|Negotiate|ApiKey) +/iy;
const OPENING_QUOTE = /\\{0,7}["'`]|[“‘]/y;
const QUOTED: Record<string, RegExp> = {
  '"': /(?:[^"\\\n]|\\.?)*/y,
  "'": /(?:[^'\n]|'')*/y,
  '`': /[^`\n]*/y,
  '“': /[^”\n]*/y,
  '‘': /[^’\n]*/y,
};
const QUOTED_WITH_ESCAPES = /(?:(?!\\{1,7}["'`])[^\n])*/y;
const WORD = /(?:(?![&;,][\w.-]{1,40}=|[,;]?\\?["'](?!\w)|[,;](?:\s|$))\S)*/y;
const REST_OF_LINE = /[^\r\n]*/y;
const BLOCK_HEADER = /[|>][+-]?\r?\n( +)/y;

function matchAt(pattern: RegExp, text: string, index: number): string {
  pattern.lastIndex = index;
  return pattern.exec(text)?.[0] ?? '';
}

/** Where the value that follows a name starts, and its text without quotes. */
function valueAfter(text: string, name: RegExpExecArray): { start: number; value: string } {
  let start = name.index + name[0].length;
  const block = matchAt(BLOCK_HEADER, text, start);
  if (block) {
    const indent = block.length - block.indexOf('\n') - 1;
    start += block.length;
    return { start, value: matchAt(new RegExp(`.*(?:\\r?\\n {${indent}}.*)*`, 'y'), text, start) };
  }
  const quote = matchAt(OPENING_QUOTE, text, start);
  start += quote.length;
  start += matchAt(SCHEME, text, start).length;
  if (quote) return { start, value: matchAt(QUOTED[quote] ?? QUOTED_WITH_ESCAPES, text, start) };
  const word = matchAt(WORD, text, start);
  const before = text.slice(Math.max(0, name.index - 80), name.index);
  const fillsLine = name[2] === ':' && (/cookie$/i.test(name[1] ?? '') || /(?:^|\n)[ \t-]*$/.test(before));
  const isSentence = isHarmlessValue(name[1] ?? '', word);
  return { start, value: fillsLine && !isSentence ? matchAt(REST_OF_LINE, text, start) : word };
}

/** An address, an image, a file or `namespace/name` before a colon; not an annotation such as `example.com/token: `. */
function endsPath(text: string, name: RegExpExecArray): boolean {
  if (text[name.index - 1] !== '/' || name[2] !== ':' || /["']/.test(name[0])) return false;
  const isAnnotation = name[0].endsWith(' ') && /\.\w+\/$/.test(text.slice(Math.max(0, name.index - 30), name.index));
  return !isAnnotation;
}

function maskNamedValues(text: string, names: RegExp): string {
  let masked = '';
  let copied = 0;
  names.lastIndex = 0;
  for (let match = names.exec(text); match; match = names.exec(text)) {
    const name = match[1] ?? match[3] ?? '';
    if (!isCredentialName(name) || endsPath(text, match)) continue;
    const { start, value } = valueAfter(text, match);
    // As in: volume "api-token" : references a missing key
    const isProse =
      /" ?: $/.test(text.slice(start - 4, start)) && /^[a-z]+ $/.test(text.slice(start, start + value.length + 1));
    if (isProse || isHarmlessValue(name, value)) continue;
    masked += text.slice(copied, start) + MASK;
    copied = start + value.length;
    names.lastIndex = copied;
  }
  return masked + text.slice(copied);
}

/** Masks what is a credential by its shape, or by the name in front of it. */
export function maskCredentials(text: string): string {
  const unquoted = text.includes('Failed query: ') ? text.replace(QUERY_VALUES, MASK) : text;
  const shapesMasked = AFTER_A_PREFIX.reduce(
    (result, pattern) => result.replace(pattern, `$1${MASK}`),
    unquoted.replace(PRIVATE_KEY, MASK).replace(TOKEN_SHAPES, MASK),
  );
  return maskNamedValues(maskNamedValues(shapesMasked, VARIABLE), NAME_AND_SEPARATOR);
}
