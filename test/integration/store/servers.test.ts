import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { sql } from 'drizzle-orm';
import { Redis } from 'ioredis';
import { afterAll, describe, it } from 'vitest';
import { Refusal } from '../../../src/domain/errors.ts';
import type { Store } from '../../../src/store/contract.ts';
import { openStore, type StoreOptions } from '../../../src/store/open.ts';
import { install } from '../../../src/store/schema.ts';
import { testStoreOptions } from '../../support/store.ts';
import { gate, relayTo } from './helpers.ts';

const cleanUps: (() => unknown)[] = [];
afterAll(async () => {
  for (const cleanUp of cleanUps.reverse()) await cleanUp();
});

async function open(options: StoreOptions) {
  const store = await openStore(options);
  cleanUps.push(store.close);
  return store;
}

async function behindRelay(setting: 'databaseUrl' | 'redisUrl', overrides: Partial<StoreOptions> = {}) {
  const options = await testStoreOptions(overrides);
  const relay = await relayTo(options[setting] as string);
  cleanUps.push(relay.cut);
  return { relay, options: { ...options, [setting]: relay.url } };
}

/** The queue's scheduled jobs as the server holds them, and a way to lose them. */
async function scheduledJobs(store: Store, { redisUrl }: StoreOptions) {
  if (!redisUrl) {
    return {
      count: () => store.db.$count(sql`bullmq.job`),
      lose: () => store.db.execute(sql`delete from bullmq.job`),
    };
  }
  const redis = new Redis(redisUrl);
  cleanUps.push(() => redis.disconnect());
  const [{ id }] = await store.db.select().from(install);
  const prefix = `countersign:${id}:recommend:`;
  return {
    count: () => redis.zcard(`${prefix}delayed`),
    lose: async () =>
      redis.del(`${prefix}delayed`, ...(await redis.zrange(`${prefix}delayed`, 0, -1)).map((job) => prefix + job)),
  };
}

describe.concurrent('replicas', () => {
  it.for([
    ['Postgres', { redisUrl: undefined }],
    ['Redis', {}],
  ] as const)(
    'start together, share one next job per schedule on %s, and restore it',
    async ([, overrides], { expect }) => {
      const options = await testStoreOptions(overrides);
      const replicas = await Promise.all([1, 2, 3, 4].map(() => open(options)));
      const [first, second] = replicas;
      expect(second.cipher.open(first.cipher.seal('shared'))).toBe('shared');

      const jobs = await scheduledJobs(first, options);
      const schedule = { id: 'yearly', cron: '0 6 1 7 *', timeZone: 'UTC' };
      const reconcile = (cron: string) =>
        Promise.all(replicas.map((store) => store.queues.reconcileSchedules('recommend', [{ ...schedule, cron }])));
      for (let round = 0; round < 10; round++) {
        await reconcile(`${round} 6 1 7 *`);
        expect(await jobs.count()).toBe(1);
      }
      await jobs.lose();
      expect(await jobs.count()).toBe(0);
      await reconcile('9 6 1 7 *');
      expect(await jobs.count()).toBe(1);

      await first.queues.reconcileSchedules('recommend', []);
      expect(await jobs.count()).toBe(0);
      const withBadOne = [{ ...schedule, id: 'bad', cron: 'soon' }, schedule];
      await expect(first.queues.reconcileSchedules('recommend', withBadOne)).rejects.toThrow(Refusal);
      expect(await jobs.count()).toBe(1);
      await Promise.all(replicas.map((store) => store.close()));
    },
  );

  it('cannot take a lease that a transaction asserted, until it commits', async ({ expect }) => {
    const store = await open(await testStoreOptions({ leaseMs: 2000 }));
    const { open: asserted, opened } = gate();
    const commit = gate();
    let transaction: Promise<void> | undefined;
    await store.leases.withLease('pinned', (lease) => {
      transaction = store.db.transaction(async (tx) => {
        await lease.assertHeld(tx).finally(asserted);
        await commit.opened;
      });
      return opened;
    });
    expect(await store.leases.withLease('pinned', async () => {})).toBe(false);
    commit.open();
    await transaction;
    expect(await store.leases.withLease('pinned', async () => {})).toBe(true);
  });

  it('share one Redis with another install without seeing its jobs', async ({ expect }) => {
    const [ours, theirs] = [await open(await testStoreOptions()), await open(await testStoreOptions())];
    await ours.queues.add('act', 'ours');
    expect((await ours.queues.backlog('act')).waiting).toBe(1);
    expect((await theirs.queues.backlog('act')).waiting).toBe(0);
  });
});

describe.concurrent('outages', () => {
  it('gives up its leases while Postgres is away, then signals, leads and works again', async ({ expect }) => {
    const { relay, options } = await behindRelay('databaseUrl', { redisUrl: undefined, leaseMs: 1000 });
    const store = await open(options);
    const seen: string[] = [];
    store.signals.on('topic', (id) => seen.push(id));
    store.queues.work('act', 1, async ({ id }) => void seen.push(id));
    void store.leases.lead('leader', new AbortController().signal, async ({ signal }) => {
      seen.push('leading');
      await once(signal, 'abort');
      seen.push('lost');
    });
    await store.queues.add('act', 'before');
    await expect.poll(() => seen).toEqual(expect.arrayContaining(['leading', 'before']));

    const fillPool = () =>
      Array.from({ length: 10 }, () => store.db.transaction((tx) => tx.execute('select pg_sleep(0.05)')));
    await Promise.all(fillPool());
    relay.cut();
    expect((await Promise.allSettled(fillPool())).map(({ status }) => status)).not.toContain('fulfilled');
    await expect.poll(() => seen).toContain('lost');
    seen.length = 0;

    await relay.restore();
    await store.queues.add('act', 'after');
    await expect
      .poll(() => store.signals.send(store.db, 'topic', 'signal').then(() => seen))
      .toEqual(expect.arrayContaining(['leading', 'after', 'signal']));
  });

  it('refuses an add while Redis is away, and runs it once afterwards', async ({ expect }) => {
    const { relay, options } = await behindRelay('redisUrl');
    const store = await open(options);
    const ran: string[] = [];
    store.queues.work('inbox', 1, async ({ id }) => void ran.push(id));
    await store.queues.add('inbox', 'before');
    await expect.poll(() => ran).toEqual(['before']);
    await expect.poll(() => store.queues.backlog('inbox')).toEqual({ waiting: 0, active: 0 });

    relay.cut();
    await expect(store.queues.add('inbox', 'alert')).rejects.toThrow();
    await sleep(500);
    await expect(store.queues.add('inbox', 'alert')).rejects.toThrow();
    await relay.restore();
    await expect.poll(() => store.queues.add('inbox', 'alert').then(() => true)).toBe(true);
    await expect.poll(() => ran).toEqual(['before', 'alert']);
  });

  it.for(['databaseUrl', 'redisUrl'] as const)('closes while the server in %s is away', async (setting, { expect }) => {
    const { relay, options } = await behindRelay(setting, setting === 'redisUrl' ? {} : { redisUrl: undefined });
    const store = await open(options);
    store.queues.work('act', 1, async () => {});
    await sleep(200);
    relay.cut();
    await sleep(200);
    await expect(store.close()).resolves.toBeUndefined();
  });
});

describe.concurrent('refusals at start', () => {
  it.for([
    ['databaseUrl', 'DATABASE_URL'],
    ['redisUrl', 'REDIS_URL'],
  ] as const)('names an unreachable or malformed %s, without its password', async ([setting, name], { expect }) => {
    const { relay, options } = await behindRelay(setting);
    relay.cut();
    const stopped = Object.assign(new URL(relay.url), { username: 'app', password: 'dummy-pass' }).href;
    for (const [url, cause] of [
      [stopped, 'ECONNREFUSED'],
      [stopped.replace('://', ' '), 'must look like'],
    ]) {
      const error = await openStore({ ...options, [setting]: url }).catch((thrown) => thrown);
      expect(error).toBeInstanceOf(Refusal);
      expect(error.message).toMatch(new RegExp(`${name}.*${cause}`));
      expect(error.message).not.toContain('dummy-pass');
    }
  });

  it('refuses a missing or short key', async ({ expect }) => {
    const options = await testStoreOptions();
    await expect(openStore({ ...options, encryptionKey: undefined })).rejects.toThrow('is required with DATABASE_URL');
    await expect(openStore({ ...options, encryptionKey: 'short' })).rejects.toThrow('at least 32 characters');
  });

  it('refuses a database from a newer release', async ({ expect }) => {
    const options = await testStoreOptions();
    const store = await open(options);
    await store.db.execute('update drizzle.__drizzle_migrations set created_at = created_at + 1');
    await expect(openStore(options)).rejects.toThrow('upgraded by a newer release');
  });
});
