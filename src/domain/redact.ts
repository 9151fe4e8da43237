import { stripVTControlCharacters } from 'node:util';
import { RE2JS } from 're2js';
import { isCredentialName, isDoubtfulName, isHarmlessValue, looksGenerated } from './credential-names.ts';
import type { KubeObject } from './kube.ts';
import { MASK, maskCommand, maskCredentials } from './redact-text.ts';

export { MASK };

export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

/** Shorter values would match ordinary text. */
const MIN_SECRET_LENGTH = 6;
const MAX_PASSES = 4;
/** White space to the rules, and rare in real text. */
const BETWEEN_ARGUMENTS = '\u2003';

let secrets: string[] = [];
let addedPatterns: RE2JS[] = [];

/** Exact values, such as this process's own keys, that `redact` masks wherever they appear. */
export function registerSecrets(values: string[]): void {
  const forms = values
    .filter((value) => value.length >= MIN_SECRET_LENGTH && !MASK.includes(value))
    .flatMap((value) => [value, encodeURIComponent(storable(value)), Buffer.from(value).toString('base64')]);
  secrets = [...new Set([...secrets, ...forms])].sort((a, b) => b.length - a.length);
}

/** Replaces the patterns that an admin added to the built-in ones. RE2 keeps them linear. */
export function registerPatterns(patterns: string[]): void {
  addedPatterns = patterns.map((pattern) => RE2JS.compile(pattern));
}

function storable(text: string): string {
  return text.replaceAll('\0', '').replace(/\p{Surrogate}/gu, '\ufffd');
}

function maskOnce(text: string): string {
  const known = secrets.reduce((result, secret) => result.replaceAll(secret, MASK), text);
  return addedPatterns.reduce(
    (result, pattern) =>
      result
        .split(MASK)
        .map((part) => pattern.matcher(part).replaceAll(MASK))
        .join(MASK),
    maskCredentials(known),
  );
}

/** Colour codes can stand between a name and its value. They are dropped only where they hide a credential. */
function uncoloured(text: string): string {
  if (!text.includes('\x1b')) return text;
  const plain = stripVTControlCharacters(text);
  return maskOnce(plain) === plain ? text : plain;
}

/** A mask can end a word and so lay bare another credential, hence the further passes. */
function redactProse(text: string): string {
  let current = uncoloured(storable(text));
  for (let pass = 0; pass < MAX_PASSES; pass++) {
    const next = maskOnce(current);
    if (next === current) break;
    current = next;
  }
  return current;
}

/** Masks credentials in free text and makes it storable (no NUL, no lone surrogate). Idempotent, linear time. */
export function redact(text: string): string {
  const prose = redactProse(text);
  if (!/^\s*(?:\{\s*"|\[\s*["{[])/.test(text)) return prose;
  try {
    // JSON is masked by its structure, so that it stays JSON.
    const value: unknown = JSON.parse(text);
    const masked = redactJson(value);
    if (prose === text && JSON.stringify(masked) === JSON.stringify(value)) return text;
    const body = text.trimEnd();
    return JSON.stringify(masked, null, body.includes('\n') ? 2 : 0) + text.slice(body.length);
  } catch {
    return prose;
  }
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof Date);
}

/** Of a value and its own parts, those that look generated. */
function maskGenerated(value: unknown): unknown {
  const mask = (part: unknown): unknown => (typeof part === 'string' && looksGenerated(part) ? MASK : part);
  if (Array.isArray(value)) return value.map(mask);
  if (!isRecord(value)) return mask(value);
  return Object.fromEntries(
    Object.entries(value).map(([key, part]) => [key, /(?:name|id)$/i.test(key) ? part : mask(part)]),
  );
}

function redactNamed(name: string, value: unknown): unknown {
  if (name === LAST_APPLIED && value) return MASK;
  if (!isCredentialName(name)) return isDoubtfulName(name) ? maskGenerated(redactJson(value)) : redactJson(value);
  if (Array.isArray(value)) return value.map((item) => redactNamed(name, item));
  if (isRecord(value)) return maskGenerated(redactRecord(value, name));
  const isText = typeof value === 'string' || typeof value === 'number';
  return isText && !isHarmlessValue(name, String(value)) ? MASK : redactJson(value);
}

/** A list of words may be a command line. */
function maskArguments(items: unknown[]): unknown[] {
  const isWords = items.every((item) => typeof item === 'string' && !item.includes(BETWEEN_ARGUMENTS));
  return isWords && items.length > 1 ? maskCommand(items.join(BETWEEN_ARGUMENTS)).split(BETWEEN_ARGUMENTS) : items;
}

function redactItem(item: unknown, index: number, items: unknown[]): unknown {
  const before = items[index - 1];
  const followsFlag =
    typeof before === 'string' && /^--?[\w.-]+$/.test(before) && typeof item === 'string' && !item.startsWith('-');
  return followsFlag ? redactNamed(before, item) : redactJson(item);
}

/** Keeps the keys. A null stays, because in a patch it removes the key. */
function maskValues(data: unknown): unknown {
  if (!isRecord(data)) return data && MASK;
  return Object.fromEntries(Object.entries(data).map(([key, value]) => [key, value === null ? null : MASK]));
}

function redactField(record: Record<string, unknown>, key: string, owner: string): unknown {
  const value = record[key];
  if ((key === 'data' || key === 'stringData') && record.kind === 'Secret') return maskValues(value);
  if (key === 'value') {
    // A taint or toleration has a key and a value too.
    const names = [record.name, record.path, !record.effect && record.key, owner];
    return redactNamed(String(names.find((name) => typeof name === 'string')), value);
  }
  if (key === 'args' && Array.isArray(value) && Array.isArray(record.command)) {
    return redactJson([...record.command, ...value]).slice(record.command.length);
  }
  if (key === 'params' && Array.isArray(value) && typeof record.query === 'string') return MASK;
  if (key === 'items' && record.kind === 'SecretList' && Array.isArray(value)) {
    return value.map((item) => redactJson({ ...item, kind: 'Secret' }));
  }
  return redactNamed(key, value);
}

/** `owner` is the credential's name that it stands under, if any. */
function redactRecord(record: Record<string, unknown>, owner = ''): Record<string, unknown> {
  return Object.fromEntries(Object.keys(record).map((key) => [redactProse(key), redactField(record, key, owner)]));
}

/** `redact` on every string of a JSON value; values under credential-like keys are masked whole. */
export function redactJson<T>(value: T): T {
  if (typeof value === 'string') return redact(value) as T;
  if (Array.isArray(value)) return maskArguments(value).map(redactItem) as T;
  return isRecord(value) ? (redactRecord(value) as T) : value;
}

/** A copy that is safe to show: Secret values, credentials in env values and the last-applied annotation masked. */
export function redactObject<T extends KubeObject>(object: T): T {
  const masked = redactJson(object);
  const { annotations } = masked.metadata;
  if (object.kind !== 'Secret' || !annotations) return masked;
  // Deployment tools keep their own copies of a Secret in annotations of their own naming.
  const values = Object.values((object as { data?: Record<string, string | null> }).data ?? {})
    .flatMap((encoded) => (encoded ? [encoded, Buffer.from(encoded, 'base64').toString()] : []))
    .filter((value) => value.length >= MIN_SECRET_LENGTH);
  for (const [key, text] of Object.entries(annotations)) {
    if (values.some((value) => text?.includes(value))) annotations[key] = MASK;
  }
  return masked;
}
