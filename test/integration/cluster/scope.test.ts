import { beforeAll, describe, it } from 'vitest';
import { POD } from '../../../src/cluster/kinds.ts';
import { readSnapshot } from '../../../src/cluster/read-snapshot.ts';
import { apply, freshNamespace, getObject, kubeconfigFor, writesBy } from '../../support/cluster.ts';
import { configMap, healthy, manifest, podsOf } from '../../support/workloads.ts';
import { call, connect, namesIn, warn } from './helpers.ts';

const cluster = connect();
const real = { dryRun: false };
const OUTSIDE = "outside this run's scope";
let [mine, theirs] = ['', ''];

beforeAll(async () => {
  [mine, theirs] = await Promise.all([freshNamespace(), freshNamespace()]);
  await Promise.all([
    healthy(mine, 'web', { labels: { team: 'shop' } }),
    healthy(mine, 'ledger'),
    healthy(theirs, 'vault', { labels: { team: 'shop' } }),
  ]);
  for (const [namespace, name] of [
    [mine, 'web'],
    [mine, 'ledger'],
    [theirs, 'vault'],
  ]) {
    const [{ metadata }] = await podsOf(namespace, name);
    await warn(namespace, { apiVersion: 'v1', kind: 'Pod', name: metadata.name, uid: metadata.uid }, `${name} warning`);
  }
});

async function labelPatch(namespace: string, name: string, labels: object) {
  const type = await cluster.view({ namespaces: '*' }).resolveType('deploy');
  return { type, namespace, name, verb: 'patch', patchType: 'merge', body: { metadata: { labels } } } as const;
}

describe.concurrent('a view of one namespace', () => {
  const view = () => cluster.view({ namespaces: [mine] });

  it('lets no tool read another namespace or the cluster', async ({ expect }) => {
    for (const tool of ['list_resources', 'get_resource', 'get_logs', 'get_events']) {
      await expect(call(view(), tool, { kind: 'deploy', name: 'vault', namespace: theirs })).rejects.toThrow(OUTSIDE);
    }
    await expect(call(view(), 'get_logs', { name: `${theirs}/vault` })).rejects.toThrow(OUTSIDE);
    await expect(call(view(), 'get_logs', { name: 'vault' })).rejects.toThrow('is missing');
    await expect(call(view(), 'list_resources', { kind: 'nodes' })).rejects.toThrow(OUTSIDE);
    await expect(call(view(), 'get_resource', { kind: 'ns', name: theirs })).rejects.toThrow(OUTSIDE);
    for (const kind of ['pods', 'events', 'namespaces']) {
      const text = await call(view(), 'list_resources', { kind, namespace: '*' });
      expect(text).toContain(mine);
      expect(text).not.toContain(theirs);
    }
  });

  it('reaches nothing with an empty list of namespaces', async ({ expect }) => {
    const none = cluster.view({ namespaces: [] });
    expect(await namesIn(none.list(POD))).toEqual([]);
    expect((await none.snapshot()).list('Pod')).toEqual([]);
  });

  it('does not let a name alter the path', async ({ expect }) => {
    for (const name of ['', '..', `../../${theirs}/pods`, '%2e%2e', 'web/log']) {
      await expect(view().get({ type: POD, namespace: mine, name })).rejects.toThrow('not a valid name');
    }
    expect(await view().get({ type: POD, namespace: mine, name: '?watch=1#' })).toBeUndefined();
  });

  it('writes nowhere else', async ({ expect }) => {
    const create = { type: await view().resolveType('cm'), namespace: mine, name: 'x', verb: 'create' } as const;
    const body = { ...configMap('x', {}), metadata: { name: 'x', namespace: theirs } };
    await expect(view().write({ ...create, body }, real)).rejects.toThrow(`has namespace "${theirs}"`);
    await expect(view().write({ ...create, subresource: 'exec', body: {} }, real)).rejects.toThrow('only subresources');
    await expect(view().write(await labelPatch(theirs, 'vault', { a: 'b' }), real)).rejects.toThrow(OUTSIDE);
    const own = { type: await view().resolveType('ns'), name: mine, verb: 'delete', body: {} } as const;
    await expect(view().write(own, real)).rejects.toThrow(OUTSIDE);
    expect(await writesBy(theirs)).toEqual([]);
  });

  it('gives snapshots in which the rest is unknown, not missing', async ({ expect }) => {
    for (const snapshot of [await view().snapshot(), await readSnapshot(view())]) {
      expect(snapshot.list('Deployment').map(({ metadata }) => metadata.name)).toEqual(['ledger', 'web']);
      expect([snapshot.list('Node'), snapshot.list('Pod', theirs)]).toEqual([[], []]);
      expect(snapshot.list('Namespace')).toHaveLength(1);
      expect(snapshot.find('Deployment', mine, 'vault')).toBe('missing');
      expect(snapshot.find('Deployment', theirs, 'vault')).toBe('unknown');
      expect(snapshot.find('Node', undefined, 'absent')).toBe('unknown');
      expect(snapshot.find('Secret', mine, 'absent')).toBe('unknown');
    }
  });

  it('keeps hidden logs hidden', async ({ expect }) => {
    const hidden = cluster.view({ namespaces: [mine], hiddenLogs: [mine] });
    await expect(call(hidden, 'get_logs', { name: 'web' })).rejects.toThrow('are hidden from this agent');
  });

  it('works with rights to that namespace alone, and says what was not permitted', async ({ expect }) => {
    const rbac = 'rbac.authorization.k8s.io/v1';
    await apply(
      mine,
      manifest(rbac, 'Role', 'pods', {
        rules: [{ apiGroups: [''], resources: ['pods'], verbs: ['get', 'list', 'watch'] }],
      }),
      manifest(rbac, 'RoleBinding', 'pods', {
        roleRef: { kind: 'Role', name: 'pods' },
        subjects: [{ kind: 'ServiceAccount', name: 'bot', namespace: mine }],
      }),
    );
    const limited = connect(await kubeconfigFor(mine, 'bot')).view({ namespaces: [mine, theirs] });
    await expect
      .poll(() => call(limited, 'list_resources', { kind: 'pods' }))
      .toMatch(/^2 pods.*not permitted in test-/s);
    await expect(call(limited, 'get_resource', { kind: 'pod', name: 'absent' })).rejects.toThrow('not permitted');
    for (const snapshot of [await limited.snapshot(), await readSnapshot(limited)]) {
      expect(snapshot.list('Pod')).toHaveLength(2);
      expect(snapshot.unchecked.filter(({ kind }) => kind === 'Pod')).toEqual([
        { kind: 'Pod', namespace: theirs, reason: 'not permitted' },
      ]);
      expect([snapshot.find('Pod', mine, 'absent'), snapshot.find('Service', mine, 'absent')]).toEqual([
        'missing',
        'unknown',
      ]);
    }
  });
});

describe.concurrent('a view confined by labels', () => {
  const view = () => cluster.view({ namespaces: [mine], labelSelector: 'team=shop' });

  it('shows what matches, what that owns, and events about those', async ({ expect }) => {
    for (const kind of ['deployments', 'replicasets', 'pods', 'events']) {
      const text = await call(view(), 'list_resources', { kind });
      expect(text).toContain('web');
      expect(text).not.toMatch(/ledger|vault/);
    }
    expect(await call(view(), 'get_logs', { name: 'web' })).toContain('listening');
    for (const snapshot of [await view().snapshot(), await readSnapshot(view())]) {
      expect(snapshot.list('Pod').map(({ metadata }) => metadata.labels.app)).toEqual(['web']);
      expect(snapshot.list('Event').map(({ message }) => message)).toEqual(['web warning']);
      expect(snapshot.find('Deployment', mine, 'ledger')).toBe('unknown');
      expect(snapshot.isComplete('Pod', mine)).toBe(false);
    }
  });

  it('refuses its neighbours, and the cluster even with every namespace', async ({ expect }) => {
    const [{ metadata }] = await podsOf(mine, 'ledger');
    await expect(call(view(), 'get_resource', { kind: 'pod', name: metadata.name })).rejects.toThrow(OUTSIDE);
    await expect(namesIn(view().logs({ namespace: mine, pod: metadata.name, container: 'app' }))).rejects.toThrow(
      OUTSIDE,
    );
    const everywhere = cluster.view({ namespaces: '*', labelSelector: '!team' });
    await expect(call(everywhere, 'list_resources', { kind: 'nodes' })).rejects.toThrow(OUTSIDE);
  });

  it('writes only what matches before and after', async ({ expect }) => {
    await expect(view().write(await labelPatch(mine, 'ledger', { team: 'shop' }), real)).rejects.toThrow(OUTSIDE);
    await expect(view().write(await labelPatch(mine, 'web', { team: 'other' }), real)).rejects.toThrow(
      'After this change',
    );
    const create = { type: await view().resolveType('cm'), namespace: mine, name: 'x', verb: 'create' } as const;
    await expect(view().write({ ...create, body: configMap('x', {}) }, real)).rejects.toThrow(OUTSIDE);
    await view().write(await labelPatch(mine, 'web', { tier: 'front' }), real);
    expect((await getObject(mine, 'apps/v1', 'Deployment', 'web')).metadata.labels).toMatchObject({
      team: 'shop',
      tier: 'front',
    });
    await expect.poll(() => writesBy(mine)).toHaveLength(1);
  });
});
