import type { KubeObject } from '../../domain/kube.ts';
import { MASK, redactJson } from '../../domain/redact.ts';
import { type JsonMap, missingFrom, scalarsOf } from '../kubernetes/write/fields.ts';
import { MIN_SCRUBBED_LENGTH, secretValuesOf } from '../kubernetes/write/mask.ts';

/** Masks what is named like a credential, and whatever the chart puts into a Secret under any name. */
export function maskChartValues(values: JsonMap, objects: KubeObject[]): JsonMap {
  const secrets = secretTexts(objects);
  const isSecret = (value: unknown): boolean => {
    if (typeof value !== 'string' && typeof value !== 'number') return false;
    const text = String(value).trim();
    if (text.length < MIN_SCRUBBED_LENGTH) return text !== '' && secrets.includes(text);
    return secrets.some((secret) => secret.includes(text));
  };
  return redactJson(JSON.parse(JSON.stringify(values), (_key, value) => (isSecret(value) ? MASK : value)));
}

/** The texts of a release that nothing may quote. */
export function hiddenValues(values: JsonMap, objects: KubeObject[]): string[] {
  const masked = missingFrom(scalarsOf(values), scalarsOf(maskChartValues(values, objects)));
  return [...new Set([...masked.map(String), ...secretTexts(objects)])];
}

/** Both in base64 and plain: a chart may take either. */
function secretTexts(objects: KubeObject[]): string[] {
  return objects
    .flatMap(secretValuesOf)
    .flatMap((value) => (typeof value === 'string' ? [value, Buffer.from(value, 'base64').toString()] : []));
}
