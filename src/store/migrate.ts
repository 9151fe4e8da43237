import { type PgQueryable, runMigrations } from 'bullmq';
import { type MigrationConfig, readMigrationFiles } from 'drizzle-orm/migrator';
import { Refusal } from '../domain/errors.ts';
import { packagePath } from '../domain/package-path.ts';

/** Brings our tables and BullMQ's up to date, over one connection that nothing else is using. */
export async function migrateDatabase(
  connection: PgQueryable,
  applyOurs: (config: MigrationConfig) => Promise<unknown>,
): Promise<void> {
  const config = { migrationsFolder: packagePath('migrations') };
  const newestKnown = Math.max(...readMigrationFiles(config).map((migration) => migration.folderMillis));
  if ((await newestApplied(connection)) > newestKnown) {
    throw new Refusal(
      'conflict',
      'This database was upgraded by a newer release of Countersign. Run that release, or restore a backup from before the upgrade.',
    );
  }
  await applyOurs(config);
  await runMigrations(connection);
}

async function newestApplied(connection: PgQueryable): Promise<number> {
  const ledger = 'drizzle.__drizzle_migrations';
  const found = await connection.query('select 1 where to_regclass($1) is not null', [ledger]);
  if (found.rows.length === 0) return 0;
  const { rows } = await connection.query<{ newest: string | null }>(`select max(created_at) as newest from ${ledger}`);
  return Number(rows[0]?.newest);
}
