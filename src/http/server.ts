import { once } from 'node:events';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { serve } from '@hono/node-server';
import type { Hono } from 'hono';
import { describeError, Refusal } from '../domain/errors.ts';

export interface Listener {
  port: number;
  close(): Promise<void>;
}

export async function listen(routes: Pick<Hono, 'fetch'>, hostname: string, port: number): Promise<Listener> {
  const server = serve({ fetch: routes.fetch, hostname, port, overrideGlobalObjects: false }) as Server;
  await once(server, 'listening').catch((error: unknown) => {
    throw new Refusal(
      'invalid',
      `Cannot listen on ${hostname}:${port} (${describeError(error)}). Choose another port.`,
    );
  });
  return {
    port: (server.address() as AddressInfo).port,
    async close(): Promise<void> {
      server.close();
      server.closeAllConnections();
      await once(server, 'close');
    },
  };
}
