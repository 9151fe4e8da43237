import { tmpdir } from 'node:os';
import { createLogger } from '../../src/domain/log.ts';
import type { Store } from '../../src/store/contract.ts';
import { openStore, type StoreOptions } from '../../src/store/open.ts';
import { freshDatabaseUrl, redisUrl } from './services.ts';

/** Options for a new, empty install. Open them twice for two replicas, or again for a restart. */
export async function testStoreOptions(overrides: Partial<StoreOptions> = {}): Promise<StoreOptions> {
  return {
    dataDir: tmpdir(),
    databaseUrl: 'databaseUrl' in overrides ? undefined : await freshDatabaseUrl(),
    redisUrl: 'redisUrl' in overrides ? undefined : await redisUrl(),
    encryptionKey: 'an encryption key that only tests use',
    log: createLogger('silent'),
    ...overrides,
  };
}

export async function openTestStore(overrides: Partial<StoreOptions> = {}): Promise<Store> {
  return openStore(await testStoreOptions(overrides));
}
