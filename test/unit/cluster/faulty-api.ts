import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { loadClusters } from '../../../src/cluster/clusters.ts';
import { createLogger } from '../../../src/domain/log.ts';

export const log = createLogger('silent');

export function scratchFile(name: string, text: string) {
  const directory = mkdtempSync(join(tmpdir(), 'countersign-kubeconfig-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  writeFileSync(join(directory, name), text);
  return join(directory, name);
}

export function kubeconfigText(name: string, cluster: object, user: object = {}) {
  return JSON.stringify({
    'current-context': name,
    contexts: [{ name, context: { cluster: name, user: name } }],
    clusters: [{ name, cluster }],
    users: [{ name, user }],
  });
}

export function send(response: ServerResponse, code: number, body: unknown) {
  response.writeHead(code).end(JSON.stringify(body));
  return true;
}

const resource = (name: string, kind: string) => ({ name, kind, namespaced: true, verbs: ['get', 'list', 'watch'] });
const DISCOVERY = {
  '/api': { versions: ['v1'] },
  '/api/v1': { resources: [resource('pods', 'Pod'), resource('events', 'Event')] },
  '/apis': { groups: [] },
};

type Handler = (url: URL, response: ServerResponse, request: IncomingMessage) => unknown;

/** An empty cluster for failures that a real API server cannot be made to show. `handle` returns true if it answers. */
export async function faultyCluster(handle: Handler, { user = {}, timing = {} } = {}) {
  const server = createServer((request, response) => {
    const url = new URL(request.url ?? '', 'http://127.0.0.1');
    if (handle(url, response, request)) return;
    if (url.searchParams.has('watch')) response.flushHeaders();
    else send(response, 200, DISCOVERY[url.pathname] ?? { metadata: { resourceVersion: '1' }, items: [] });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const address = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const kubeconfig = scratchFile('config', kubeconfigText('faulty', { server: address }, user));
  const clusters = loadClusters({ kubeconfig, log, timing: { maxRetryMs: 50, ...timing } });
  onTestFinished(async () => {
    await clusters.close();
    server.close().closeAllConnections();
  });
  return clusters.get('faulty');
}
