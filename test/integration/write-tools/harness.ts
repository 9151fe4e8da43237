import { afterAll, expect, vi } from 'vitest';
import { loadClusters } from '../../../src/cluster/clusters.ts';
import { createLogger } from '../../../src/domain/log.ts';
import { type Reach, WHOLE_CLUSTER } from '../../../src/domain/reach.ts';
import { PreconditionFailed, type ToolContext } from '../../../src/tools/contract.ts';
import { kubernetesWriteTools } from '../../../src/tools/kubernetes/write/index.ts';
import { apply, freshNamespace, kubeconfigPath } from '../../support/cluster.ts';

const log = createLogger('silent');
const opened = [loadClusters({ kubeconfig: kubeconfigPath(), log })];
afterAll(() => Promise.all(opened.map((clusters) => clusters.close())));

const contextOf = (clusters: (typeof opened)[number], reach = WHOLE_CLUSTER): ToolContext => ({
  cluster: clusters.get(clusters.current).view(reach),
  signal: new AbortController().signal,
});

export const context = contextOf(opened[0]);
export const { writer } = kubernetesWriteTools[0];

export function contextAs(kubeconfig: string, reach?: Reach) {
  const clusters = loadClusters({ kubeconfig, log });
  opened.push(clusters);
  return contextOf(clusters, reach);
}

/** Requests, bases and receipts all pass through the database. */
const stored = <T>(value: T): T => JSON.parse(JSON.stringify(value));

export function toolNamed(name: string) {
  const tool = kubernetesWriteTools.find((candidate) => candidate.name === name);
  if (!tool) throw new Error(`No tool ${name}`);
  return tool;
}

export async function plan(name: string, input: object) {
  const tool = toolNamed(name);
  return stored(await tool.plan(tool.input.parse(input), context));
}

export async function previewOf(request: unknown, as = context) {
  return { request, ...stored(await writer.preview(request, as)) };
}

export async function propose(name: string, input: object) {
  return previewOf(await plan(name, input));
}

export async function merged(...requests: unknown[]) {
  let result = requests[0];
  for (const request of requests.slice(1)) result = stored(await writer.merge?.(result, request, context));
  return result;
}

/** Previews and applies, again after each conflict with a controller, as an approval does. */
export async function carryOut(request: unknown) {
  for (;;) {
    const previewed = await previewOf(request);
    try {
      const receipt = stored(await writer.apply(request, previewed.basis, context));
      const look = () => writer.verify(request, receipt, context);
      const reaches = (state: string) =>
        vi.waitFor(
          async () => {
            const verdict = await look();
            expect(verdict.state, verdict.detail).toBe(state);
            return verdict;
          },
          { timeout: 30_000, interval: 100 },
        );
      return { ...previewed, receipt, look, reaches, undo: stored({ it: writer.undo(request, receipt) }).it };
    } catch (error) {
      if (!(error instanceof PreconditionFailed)) throw error;
    }
  }
}

export async function run(name: string, input: object) {
  return carryOut(await plan(name, input));
}

export const web = (namespace: string, kind = 'Deployment') => ({ kind, namespace, name: 'web' });
export const webPath = (namespace: string) => `/apis/apps/v1/namespaces/${namespace}/deployments/web`;
export const containerPatch = (fields: object) => ({
  spec: { template: { spec: { containers: [{ name: 'app', ...fields }] } } },
});
export const STRATEGIC = 'application/strategic-merge-patch+json';

export const inNamespace = <T extends { metadata: object }>(namespace: string, object: T) => ({
  ...object,
  metadata: { ...object.metadata, namespace },
});

export async function namespaceWith(...objects: object[]) {
  const namespace = await freshNamespace();
  await apply(namespace, ...objects);
  return namespace;
}
