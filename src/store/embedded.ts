import { existsSync, fsyncSync } from 'node:fs';
import { readdir, rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { type Extension, PGlite } from '@electric-sql/pglite';
import { DEFAULT_SCHEMA as QUEUE_SCHEMA } from 'bullmq';
import { drizzle } from 'drizzle-orm/pglite';
import { migrate } from 'drizzle-orm/pglite/migrator';
import { describeError } from '../domain/errors.ts';
import type { Logger } from '../domain/log.ts';
import { claimDataFolder, syncToDisk } from './data-folder.ts';
import type { Engine } from './engine.ts';
import { migrateDatabase } from './migrate.ts';
import { poolOver } from './pglite-pool.ts';
import { leases } from './tables/leases.ts';

const UPKEEP_EVERY_MS = 10 * 60_000;
const SETTINGS = [
  // PGlite's fdatasync does nothing.
  'wal_sync_method=fsync',
  `search_path=public,${QUEUE_SCHEMA}`,
  'shared_buffers=16MB',
];

/** PGlite on disk, for one process. */
export async function openEmbedded(dataDir: string, log: Logger): Promise<Engine> {
  const release = await claimDataFolder(dataDir);
  let pglite: PGlite | undefined;
  try {
    pglite = await startPglite(resolve(dataDir));
    return await engineOver(pglite, release, log);
  } catch (error) {
    await pglite?.close();
    await release();
    throw error;
  }
}

async function engineOver(pglite: PGlite, release: () => Promise<void>, log: Logger): Promise<Engine> {
  const db = drizzle(pglite);
  const queuePool = poolOver(pglite);
  await migrateDatabase(queuePool, (config) => migrate(db, config));

  // Whatever is still held belonged to a process that has ended, so nothing need wait for it to time out.
  await db.update(leases).set({ expiresAt: new Date(0) });
  await pglite.exec(
    `update ${QUEUE_SCHEMA}.job set state = 'waiting', lock_token = null, locked_until_ms = null where state = 'active'`,
  );

  // PGlite has no background processes to reclaim dead rows and old log segments.
  const upkeep = setInterval(() => {
    pglite
      .exec('vacuum (analyze)')
      .then(() => pglite.exec('checkpoint'))
      .catch((error) => log.warn({ reason: describeError(error) }, 'Database upkeep failed'));
  }, UPKEEP_EVERY_MS).unref();

  return {
    db,
    urgentDb: db,
    queuePool,
    oneAtATime: (_key, statement) => statement(),
    async listen(channel, deliver): Promise<void> {
      await pglite.listen(channel, deliver);
    },
    async close(): Promise<void> {
      clearInterval(upkeep);
      await pglite.close().finally(release);
    },
  };
}

async function startPglite(dataDir: string): Promise<PGlite> {
  const folder = join(dataDir, 'database');
  // A first start that was cut short leaves this marker beside half a database.
  const unfinished = join(dataDir, 'database.unfinished');
  const isNew = existsSync(unfinished) || !existsSync(folder);
  if (isNew) {
    await writeFile(unfinished, '');
    await rm(folder, { recursive: true, force: true });
  }

  // Optimising PGlite's WebAssembly takes Node 24 half a gigabyte, to make only long scans a third quicker.
  setFlagsFromString('--no-wasm-dynamic-tiering');
  setFlagsFromString('--no-wasm-tier-up');
  const pglite = await PGlite.create(folder, {
    startParams: [
      ...PGlite.defaultStartParams.filter((param) => param !== '-F'),
      ...SETTINGS.flatMap((setting) => ['-c', setting]),
    ],
    extensions: { realSync },
  });

  if (isNew) {
    const names = await readdir(folder, { recursive: true });
    for (let start = 0; start < names.length; start += 64) {
      await Promise.all(names.slice(start, start + 64).map((name) => syncToDisk(join(folder, name))));
    }
    await syncToDisk(folder);
    await rm(unfinished);
    await syncToDisk(dataDir);
  }
  return pglite;
}

interface HostFiles {
  NODEFS: { stream_ops: { fsync?: (stream: { nfd?: number }) => number } };
}

/** Emscripten's view of the host's files has no fsync, so without this a commit would not survive a power cut. */
const realSync: Extension = {
  name: 'real-sync',
  // Added before Postgres starts, because recovery from a crash has to sync too.
  setup: async (_pglite, options) => ({ emscriptenOpts: { ...options, preRun: [...options.preRun, addFsync] } }),
};

function addFsync({ NODEFS }: HostFiles): void {
  NODEFS.stream_ops.fsync = ({ nfd }): number => {
    if (nfd !== undefined) fsyncSync(nfd);
    return 0;
  };
}
