import type { ReadTool } from '../contract.ts';
import { reviewCost } from './cost/review.ts';
import { briefIncident } from './incident/brief.ts';
import { analyseLoadTest } from './load-test/analyse.ts';
import { reviewNodes } from './nodes/review.ts';
import { checkReadiness } from './readiness.ts';
import { auditSecurity } from './security/audit.ts';

export const specialistTools: ReadTool[] = [
  briefIncident,
  auditSecurity,
  reviewCost,
  reviewNodes,
  analyseLoadTest,
  checkReadiness,
];
