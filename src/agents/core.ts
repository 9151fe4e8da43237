import type { AccessContext } from '../access/context.ts';
import type { Clusters } from '../cluster/contract.ts';
import type { Timing } from '../domain/timing.ts';
import type { Tool } from '../tools/contract.ts';
import type { ToolServerConnections } from '../tools/mcp/connections.ts';

/** What every use case works with, whichever interface called it. */
export interface Core extends AccessContext {
  clusters: Clusters;
  /** The built-in tools. */
  tools: Tool[];
  toolServers: ToolServerConnections;
  env: Record<string, string | undefined>;
  timing: Timing;
  /** The namespace that this process runs in, if it runs in a cluster. */
  ownNamespace?: string;
  /** Where people's browsers reach this install. */
  baseUrl: string;
}
