import pLimit from 'p-limit';

const PARALLEL_REQUESTS = 8;

/** Asks the cluster about many objects, a few at a time. Results keep their order. */
export function inParallel<Item, Result>(items: Item[], ask: (item: Item) => Promise<Result>): Promise<Result[]> {
  const limit = pLimit(PARALLEL_REQUESTS);
  return Promise.all(items.map((item) => limit(ask, item)));
}
