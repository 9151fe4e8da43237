import type { WriteTool } from '../../contract.ts';
import { createResource, deleteResource, patchResource } from './resource-tools.ts';
import { restartWorkload, rollbackWorkload, scaleWorkload } from './workload-tools.ts';

export const kubernetesWriteTools: WriteTool[] = [
  createResource,
  patchResource,
  deleteResource,
  scaleWorkload,
  restartWorkload,
  rollbackWorkload,
];
