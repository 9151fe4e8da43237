import type { ReadTool } from '../../contract.ts';
import { getEvents } from './get-events.ts';
import { getLogs } from './get-logs.ts';
import { getResource } from './get-resource.ts';
import { listResources } from './list-resources.ts';

export const resourceReadTools: ReadTool[] = [listResources, getResource, getLogs, getEvents];
