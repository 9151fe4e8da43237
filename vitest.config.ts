import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    exclude: ['test/browser/**'],
    testTimeout: 60_000,
    hookTimeout: 120_000,
    maxWorkers: 3,
    expect: { poll: { timeout: 30_000, interval: 50 } },
  },
});
