import { is } from 'drizzle-orm';
import { getTableConfig, PgTable } from 'drizzle-orm/pg-core';
import * as schema from './schema.ts';

/** Every table of the schema, each after those that it refers to. */
export function tablesInOrder(): PgTable[] {
  const seen = new Set<PgTable>();
  const withParents = (table: PgTable): PgTable[] => {
    if (seen.has(table)) return [];
    seen.add(table);
    return [...getTableConfig(table).foreignKeys.flatMap((key) => withParents(key.reference().foreignTable)), table];
  };
  return Object.values<unknown>(schema).flatMap((value) => (is(value, PgTable) ? withParents(value) : []));
}
