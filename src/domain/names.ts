import { z } from 'zod';

const DNS_LABEL = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;

export const nameSchema = z.string().regex(DNS_LABEL, 'Use up to 63 lowercase letters, digits and dashes');

export const namespaceSchema = z
  .string()
  .trim()
  .toLowerCase()
  .regex(DNS_LABEL, 'A namespace has up to 63 letters, digits and dashes');

export const clusterNameSchema = z.string().trim().min(1).max(253);

/** "Café Watcher" gives `cafe-watcher`. */
export function toResourceName(displayName: string): string {
  return displayName
    .normalize('NFKD')
    .replace(/\p{M}/gu, '')
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, '-')
    .slice(0, 63)
    .replace(/^-|-$/g, '');
}
