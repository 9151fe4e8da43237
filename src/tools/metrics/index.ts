import type { ReadTool } from '../contract.ts';
import { getUsage } from './get-usage.ts';
import { queryMetrics } from './query-metrics.ts';

export { chartOfExpression, expressionOf } from './alert-chart.ts';
export { renderChartPng } from './chart-png.ts';
export type { MetricsContext } from './prometheus.ts';

export const metricsTools: ReadTool[] = [getUsage, queryMetrics];
