export * from './tables/history.ts';
export * from './tables/install.ts';
export * from './tables/leases.ts';
