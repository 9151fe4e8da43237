import { timestamp } from 'drizzle-orm/pg-core';

export function instant(name: string): ReturnType<typeof timestamp<string, 'date'>> {
  return timestamp(name, { withTimezone: true, mode: 'date' });
}
