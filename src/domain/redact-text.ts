import { DOUBTFUL_ENDING, isCredentialName, isHarmlessValue, looksGenerated } from './credential-names.ts';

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
    /\$(?:apr1|2[abxy]|[156y]|argon2id?)\$[\w$./+=,]{20,}/,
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
  /(hooks\.slack\.com\/\w{1,20}\/|discord(?:app)?\.com\/api\/webhooks\/|\/bot\d{6,12}:)[\w/-]+/g,
  /([?&](?:key|sig|signature|x-amz-signature|x-goog-signature|auth)=)[^\s&"'\\]+/gi,
  /(\b[Bb]earer )(?![A-Za-z][a-z]{0,15}(?:="|(?![\w~+/=-])))[\w.~+/=-]{6,}/g,
  /(\bBasic )(?=[A-Za-z]{0,200}[\d+/=])[A-Za-z\d+/]{12,}={0,2}/g,
  /(jdbc:oracle:\w{1,10}:\w{1,64}\/)[^\s@]{1,200}(?=@)/g,
  /((?:password|secret|token|api_?key)%3D)(?:(?!%26)[\w.~%+-])+/gi,
  /(\b(?:(?:USER|ROLE|WITH|user|role|with) (?:\S{1,64} ){0,3}(?:PASSWORD|password)|IDENTIFIED (?:WITH \w{1,40} )?BY) ')[^'\n]+/g,
  /(\bstats auth [^\s:]{1,64}:|\blogin \S{1,100} password (?=\S+$))(?!\$)\S+/gm,
];

/** Programs whose password flag does not say so. In each, the first group stays. */
const IN_A_COMMAND = [
  /(\bcurl\s[^\n]{0,200}?(?:-u|--user)\s["']?[^\s:]{1,100}:)(?!\$)[^\s"']+/g,
  ...[
    [/mysql\w{0,10}|mariadb/, /-p/],
    [/(?:redis|valkey)-cli/, /-a\s/],
    [/mongo(?:sh|dump|restore)?|(?:docker|podman|registry)\slogin/, /-p\s/],
  ].map(([program, flag]) => {
    const between = String.raw`[^\S\n](?:[^\n;&|]{0,200}?\s)?`;
    return new RegExp(String.raw`(\b(?:${program?.source})${between}${flag?.source}["']?)(?![$[{|-])[^\s"']+`, 'g');
  }),
  /(\bsshpass\s-p\s?["']?)(?!\$)[^\s"']+/g,
];

/** A name that may or may not be a credential's, or is not plainly tied to the value that follows. */
const AFTER_A_DOUBTFUL_NAME = new RegExp(
  String.raw`(${DOUBTFUL_ENDING.source}\\?["']?(?: ?[=:] ?(?:[a-z-]{1,40}=)?| is | {1,20})\[?\\?["']?)([\w+/-]{12,}={0,2})`,
  'gi',
);

const SECRET_KIND = /^( *)kind: ["']?Secret["']?\r?$/m;

/** A failed database query quotes its values, up to the stack trace. */
const QUERY_VALUES = /(?<=\nparams: )[\s\S]*?(?=\n {4}at |$)/g;

const NAME_AND_SEPARATOR =
  /(?<![\w.-])(?:([\w.-]{2,120})(?:\\{0,7}["']|\](?= =>))?[ \t]{0,20}(=>|:=|=|:)[ \t]{0,40}|(--?[\w-]{2,60})(?: {1,4}(?!-)|\\?",\s{0,40}(?=\\?"[^-])))/g;
/** Each runs from a name, its first group, up to the value. */
const NAMINGS = [
  // A pair of fields, as YAML, JSON, Go or XML prints it.
  /\b(?:name|key)\\?"?[:=>] ?\\?["']?([\w.-]{2,120})(?:\\?["']|<\/name>)?,?\s{0,80}(?:\\?"|<)?value\\?"?([:=>]) ?/gi,
  // An XML element.
  /<([\w.-]{2,120})>(?=[^<\n]{1,200}<\/)/g,
  // A call such as define('DB_PASSWORD', '…').
  /\b(?:define|[gs]et(?:env|Property)?|put)\(["']([\w.-]{2,120})["'], ?(?=["'])/g,
  // A directive on a line of its own. A plain word more likely starts a message, unless it is an indented "password".
  /^(?:[ \t]{1,40}(?=passw)|[ \t]{0,40}(?=\w{1,60}_|[a-z]{1,20}(?:pass|auth|pw) ))(\w{4,60})[ \t]{1,40}(?=[^\s=:]\S*\r?$)/gm,
  NAME_AND_SEPARATOR,
];

const SCHEME = /(?:Bearer|Basic|Token|Digest|Negotiate|ApiKey) +/iy;
const OPENING_LIST = /\[(?=\\{0,7}["'])/y;
const OPENING_QUOTE = /\\{0,7}["'`]|[“‘]/y;
const QUOTED: Record<string, RegExp> = {
  '"': /(?:[^"\\\n]|\\.?)*/y,
  "'": /(?:[^'\n]|'')*/y,
  '`': /[^`\n]*/y,
  '“': /[^”\n]*/y,
  '‘': /[^’\n]*/y,
};
const QUOTED_WITH_ESCAPES = /(?:(?!\\{1,7}["'`])[^\n])*/y;
const WORD = /(?:(?![&;,][\w.-]{1,40}=|[,;]?\\?["'`](?!\w)|[,;](?:\s|$)|<\/)\S)*/y;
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
  start += matchAt(OPENING_LIST, text, start).length;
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
  if (/\d{12}:$/.test(text.slice(Math.max(0, name.index - 13), name.index)) && name[0] === 'secret:') return true;
  if (text[name.index - 1] !== '/' || name[2] !== ':' || /["']/.test(name[0])) return false;
  const isAnnotation = name[0].endsWith(' ') && /\.\w+\/$/.test(text.slice(Math.max(0, name.index - 30), name.index));
  return !isAnnotation;
}

/** As in `volume "api-token" : references a missing key` and `cannot fetch token: AccessDenied: not allowed`. */
function isProse(text: string, start: number, value: string): boolean {
  const before = text.slice(Math.max(0, start - 80), start);
  if (/^[a-z]+(?:-[a-z]+){1,5}$/.test(value) && /(?:missing|find|found|get) secret: ["`]?$/i.test(before)) return true;
  if (!/^(?:[a-z]{1,20}|(?:[A-Z][a-z]{2,20}){1,5}):? $/.test(text.slice(start, start + value.length + 1))) return false;
  return /" ?: $|(?:fail|error|cannot|could not|unable|require)[^\n]* (?:token|credentials?|authorization): $/i.test(
    before,
  );
}

/** With the prefix that an annotation's name has. */
function fullName(text: string, { index }: RegExpExecArray, name: string): string {
  return text[index - 1] === '/' ? `${/[\w.]*\/$/.exec(text.slice(Math.max(0, index - 20), index))}${name}` : name;
}

function maskNamedValues(text: string, names: RegExp): string {
  let masked = '';
  let copied = 0;
  names.lastIndex = 0;
  for (let match = names.exec(text); match; match = names.exec(text)) {
    const name = match[1] ?? match[3] ?? '';
    if (!isCredentialName(name) || endsPath(text, match)) continue;
    const { start, value } = valueAfter(text, match);
    if (isProse(text, start, value) || isHarmlessValue(fullName(text, match, name), value)) continue;
    masked += text.slice(copied, start) + MASK;
    copied = start + value.length;
    names.lastIndex = copied;
  }
  return masked + text.slice(copied);
}

/** The values of a YAML document that is a Secret, as ConfigMaps and custom resources carry them in text. */
function maskManifest(document: string): string {
  const indent = SECRET_KIND.exec(document)?.[1];
  if (indent === undefined) return document;
  let inData = false;
  let keyIndent = 0;
  const lines = document.split('\n').map((line) => {
    const depth = line.search(/\S/);
    if (depth < 0) return line;
    if (depth <= indent.length) {
      inData = depth === indent.length && /^(?:data|stringData):$/.test(line.trim());
      keyIndent = 0;
      return line;
    }
    keyIndent ||= depth;
    if (!inData || line.includes(MASK)) return line;
    if (depth > keyIndent) return line.slice(0, depth) + MASK;
    return line.replace(/^( *[\w."'-]+: )(?![|>]|null\b).+/, `$1${MASK}`);
  });
  return lines.join('\n');
}

function maskAfter(patterns: RegExp[], text: string): string {
  return patterns.reduce((result, pattern) => result.replace(pattern, `$1${MASK}`), text);
}

/** Masks the passwords that a command line gives by position. */
export function maskCommand(text: string): string {
  return maskAfter(IN_A_COMMAND, text);
}

/** Masks what is a credential by its shape, or by the name in front of it. */
export function maskCredentials(text: string): string {
  const unquoted = text.includes('Failed query: ') ? text.replace(QUERY_VALUES, MASK) : text;
  const documents = SECRET_KIND.test(text) ? unquoted.split(/^(?= {0,40}---|```)/m).map(maskManifest) : [unquoted];
  const shapesMasked = documents.join('').replace(PRIVATE_KEY, MASK).replace(TOKEN_SHAPES, MASK);
  return NAMINGS.reduce(maskNamedValues, maskCommand(maskAfter(AFTER_A_PREFIX, shapesMasked))).replace(
    AFTER_A_DOUBTFUL_NAME,
    (whole, name, value) => (looksGenerated(value) ? name + MASK : whole),
  );
}
