import type { Tool } from './contract.ts';
import { diagnosisTools } from './kubernetes/diagnosis/index.ts';
import { resourceReadTools } from './kubernetes/read/index.ts';
import { kubernetesWriteTools } from './kubernetes/write/index.ts';
import { metricsTools } from './metrics/index.ts';
import { specialistTools } from './specialists/index.ts';

export const builtInTools: Tool[] = [
  ...diagnosisTools,
  ...resourceReadTools,
  ...kubernetesWriteTools,
  ...metricsTools,
  ...specialistTools,
];
