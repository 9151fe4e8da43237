import { readFile, writeFile } from 'node:fs/promises';
import { type AddressInfo, createServer } from 'node:net';
import { afterEach, beforeAll, expect, it, vi } from 'vitest';
import { type ScanOptions, scan } from '../../src/cli/scan.ts';
import { apply, freshNamespace, kubeconfigFor, kubeconfigPath } from '../support/cluster.ts';
import { failedRollout, healthy, logging, manifest, service } from '../support/workloads.ts';

let namespace: string;

async function output(options: ScanOptions, kubeconfig = kubeconfigPath()) {
  let printed = '';
  vi.stubEnv('KUBECONFIG', kubeconfig);
  const write = vi.spyOn(process.stdout, 'write').mockImplementation((text) => {
    printed += text;
    return true;
  });
  expect(await scan(options).finally(() => write.mockRestore())).toBe(0);
  return printed;
}

beforeAll(async () => {
  namespace = await freshNamespace();
  await Promise.all([
    failedRollout(namespace, 'checkout'),
    healthy(namespace, 'search'),
    logging(namespace, 'noisy', 'error: \x1b[2J\x07cleared password=dummy-marker-1', { exitCode: 1 }),
    apply(namespace, service('checkout')),
  ]);
});

afterEach(() => {
  vi.unstubAllEnvs();
});

it('prints findings as JSON, with log lines and fixes', async () => {
  const { findings, unchecked } = JSON.parse(await output({ namespace, grace: '0s', json: true }));
  const fix = { tool: 'rollback_workload', input: { kind: 'Deployment', namespace, name: 'checkout', revision: 1 } };
  expect(findings).toMatchObject([
    { cluster: 'sandbox', namespace, kind: 'Deployment', name: 'checkout', severity: 'critical', fix },
    {
      name: 'noisy',
      reason: 'CrashLoopBackOff',
      evidence: expect.arrayContaining([expect.stringMatching(/^Log: error/), expect.stringMatching(/^Impact: 0 of/)]),
    },
  ]);
  expect(unchecked.map(({ kind }: { kind: string }) => kind)).not.toContain('Pod');
});

it('prints masked text with no control characters', async () => {
  const text = await output({ namespace: namespace.toUpperCase(), grace: '0' });
  expect(text).toContain(`CRITICAL  Deployment ${namespace}/noisy  CrashLoopBackOff`);
  expect(text).toContain('cleared');
  expect(text).not.toContain('dummy-marker-1');
  expect(text.replaceAll('\n', '')).not.toMatch(/\p{Cc}/u);
});

it('says how many problems are still in their waiting period', async () => {
  expect(await output({ namespace, grace: '1h' })).toContain('2 problems too recent');
});

it('works with access to one namespace, and lists what it could not read', async () => {
  const kubeconfig = await kubeconfigFor(namespace, 'reader');
  const rbac = 'rbac.authorization.k8s.io/v1';
  await apply(
    namespace,
    manifest(rbac, 'Role', 'reader', {
      rules: [{ apiGroups: ['', 'apps'], resources: ['pods', 'deployments', 'replicasets'], verbs: ['list'] }],
    }),
    manifest(rbac, 'RoleBinding', 'reader', {
      roleRef: { kind: 'Role', name: 'reader' },
      subjects: [{ kind: 'ServiceAccount', name: 'reader', namespace }],
    }),
  );
  const scanned = async () => JSON.parse(await output({ namespace, grace: '0s', json: true }, kubeconfig));
  await expect.poll(async () => (await scanned()).findings).toHaveLength(2);
  const { unchecked } = await scanned();
  for (const kind of ['Service', 'Node'])
    expect(unchecked).toContainEqual(expect.objectContaining({ kind, reason: 'not permitted' }));
});

it.each([
  [{ grace: 'soon' }, '--grace takes a duration'],
  [{ namespace: 'a/b' }, 'not a namespace name'],
  [{ namespace: 'no-such-namespace' }, 'has no namespace'],
  [{ context: 'elsewhere' }, 'There is no cluster'],
])('refuses %j', async (options, message) => {
  await expect(output(options)).rejects.toThrow(message);
});

it('refuses a cluster that does not answer', async () => {
  const server = createServer((socket) => socket.destroy());
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
  const { port } = server.address() as AddressInfo;
  const path = `${kubeconfigPath()}.${namespace}`;
  await writeFile(path, (await readFile(kubeconfigPath(), 'utf8')).replace(/127\.0\.0\.1:\d+/, `127.0.0.1:${port}`));
  await expect(output({}, path).finally(() => server.close())).rejects.toThrow('Cannot read cluster sandbox');
});
