import { readFileSync } from 'node:fs';
import type { Readable } from 'node:stream';
import { getTableName, gt, type SQL, type SQLChunk, sql } from 'drizzle-orm';
import type { PgTable } from 'drizzle-orm/pg-core';
import { describeError, Refusal } from '../domain/errors.ts';
import { packagePath } from '../domain/package-path.ts';
import { clip } from '../domain/text.ts';
import { damaged, decode, type Entry, encode, type Header } from './backup-format.ts';
import { createCipher } from './cipher.ts';
import type { Database } from './contract.ts';
import { install, leases, processes } from './schema.ts';
import { tablesInOrder } from './table-order.ts';

/** Few, because one row can hold an uploaded file. */
const ROWS_AT_ONCE = 100;

interface Column {
  name: string;
  type: string;
  sequence: string | null;
}

async function query<Row>(db: Database, statement: SQL): Promise<Row[]> {
  return ((await db.execute(statement)) as { rows: Row[] }).rows;
}

function commas(parts: SQLChunk[]): SQL {
  return sql.join(parts, sql`, `);
}

/** Two describe running processes, and the install's one row travels in the header. */
const LEFT_OUT: PgTable[] = [leases, processes, install];

async function dataTables(db: Database): Promise<Map<string, Column[]>> {
  const tables = new Map<string, Column[]>();
  for (const table of tablesInOrder().filter((each) => !LEFT_OUT.includes(each))) {
    const name = getTableName(table);
    const columns = sql`
      select attname as name, format_type(atttypid, atttypmod) as type,
        pg_get_serial_sequence(attrelid::regclass::text, attname) as sequence
      from pg_attribute where attrelid = quote_ident(${name})::regclass and attnum > 0 and not attisdropped`;
    tables.set(name, await query<Column>(db, columns));
  }
  return tables;
}

async function schemaOf(db: Database): Promise<string> {
  const newest = sql`select max(created_at)::text as newest from drizzle.__drizzle_migrations`;
  return String((await query<{ newest: string }>(db, newest))[0]?.newest);
}

async function* entriesOf(tx: Database, table: string, columns: Column[]): AsyncGenerator<Entry> {
  const names = columns.map(({ name }) => name);
  const values = commas(names.map((name) => sql`${sql.identifier(name)}::text`));
  await tx.execute(sql`declare saved cursor for select json_build_array(${values}) from ${sql.identifier(table)}`);
  for (;;) {
    const batch = await query<{ json_build_array: (string | null)[] }>(tx, sql.raw(`fetch ${ROWS_AT_ONCE} from saved`));
    if (batch.length === 0) break;
    yield { table, columns: names, rows: batch.map((row) => row.json_build_array) };
  }
  await tx.execute(sql`close saved`);
  for (const { name, sequence } of columns.filter((column) => column.sequence)) {
    const [row] = await query<{ last?: string }>(tx, sql`select pg_sequence_last_value(${sequence})::text as last`);
    if (row?.last) yield { table, column: name, lastValue: row.last };
  }
}

/** Hands `save` the database as it stood at one moment, and gives the number of rows. It never holds the key. */
export function backUp(db: Database, save: (bytes: Readable) => Promise<void>): Promise<number> {
  const copy = async (tx: Database): Promise<number> => {
    await tx.execute(sql`set local datestyle = 'ISO'`);
    // A slow reader leaves the transaction idle.
    await tx.execute(sql`set local idle_in_transaction_session_timeout = 0`);
    const [identity] = await tx.select({ id: install.id, keyCheck: install.keyCheck }).from(install);
    if (!identity) throw new Refusal('not_found', 'Countersign has never run on this database. Check DATABASE_URL.');
    const { version: release } = JSON.parse(readFileSync(packagePath('package.json'), 'utf8'));
    const header = { release, schema: await schemaOf(tx), createdAt: new Date().toISOString(), install: identity };

    let totalRows = 0;
    async function* entries(): AsyncGenerator<Entry> {
      for (const [table, columns] of await dataTables(tx)) {
        for await (const entry of entriesOf(tx, table, columns)) {
          if ('rows' in entry) totalRows += entry.rows.length;
          yield entry;
        }
      }
      yield { totalRows };
    }
    await save(encode(header, entries()));
    return totalRows;
  };
  return db.transaction(copy, { isolationLevel: 'repeatable read', accessMode: 'read only' });
}

async function requireEmpty(tx: Database, tables: Iterable<string>): Promise<void> {
  await tx.execute(sql`lock table ${commas(tablesInOrder())} in exclusive mode`);
  if ((await tx.$count(leases, gt(leases.expiresAt, sql`now()`))) > 0) {
    throw new Refusal('conflict', 'Countersign is running on this database. Stop every replica first.');
  }
  for (const table of tables) {
    if ((await query(tx, sql`select 1 from ${sql.identifier(table)} limit 1`)).length === 0) continue;
    throw new Refusal(
      'conflict',
      `The database is not empty (${table} has rows). Restore into a new database or a new data folder.`,
    );
  }
}

async function load(tx: Database, tables: Map<string, Column[]>, entries: AsyncIterable<Entry>): Promise<number> {
  const columnOf = (table: string, wanted: string): Column => {
    const column = tables.get(table)?.find(({ name }) => name === wanted);
    if (!column) throw damaged();
    return column;
  };
  let loaded = 0;
  let expected: number | undefined;
  for await (const entry of entries) {
    if ('totalRows' in entry) {
      expected = entry.totalRows;
    } else if ('lastValue' in entry) {
      await tx.execute(sql`select setval(${columnOf(entry.table, entry.column).sequence}, ${entry.lastValue})`);
    } else {
      const { table, columns, rows } = entry;
      const values = columns.map((name, index) => sql.raw(`(value ->> ${index})::${columnOf(table, name).type}`));
      await tx
        .execute(sql`
        insert into ${sql.identifier(table)} (${commas(columns.map((name) => sql.identifier(name)))})
        select ${commas(values)} from jsonb_array_elements(${JSON.stringify(rows)}::text::jsonb)`)
        .catch((error: Error) => {
          // The error's own message quotes every row.
          const cause = clip(describeError(error.cause), 200);
          throw new Refusal('invalid', `The database refused rows of ${table} (${cause}). Nothing was restored.`);
        });
      loaded += rows.length;
    }
  }
  if (loaded !== expected) throw damaged();
  return loaded;
}

/** Fills an empty database from a backup, wholly or not at all. */
export async function restore(db: Database, source: Readable, key: string): Promise<Header & { rows: number }> {
  const { header, entries } = await decode(source);
  if (createCipher(key).sign(header.install.id) !== header.install.keyCheck) {
    throw new Refusal(
      'invalid',
      'This is not the key that the backup was encrypted with. Set COUNTERSIGN_ENCRYPTION_KEY to the key of the install it came from; an embedded database keeps it in encryption.key in its data folder.',
    );
  }
  if (header.schema !== (await schemaOf(db))) {
    throw new Refusal(
      'conflict',
      `Release ${clip(header.release, 40)} wrote this backup, and its tables differ from this one's. Restore it with that release into a new database, then upgrade.`,
    );
  }
  return db.transaction(async (tx) => {
    const tables = await dataTables(tx);
    await requireEmpty(tx, tables.keys());
    await tx.delete(install);
    await tx.insert(install).values(header.install);
    return { ...header, rows: await load(tx, tables, entries) };
  });
}
