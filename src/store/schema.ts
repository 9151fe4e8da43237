export * from './tables/delivery.ts';
export * from './tables/history.ts';
export * from './tables/install.ts';
export * from './tables/leases.ts';
export * from './tables/proposals.ts';
export * from './tables/runs.ts';
export * from './tables/settings.ts';
