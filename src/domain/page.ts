export interface Page<T> {
  items: T[];
  total: number;
}

export interface PageQuery {
  cluster?: string;
  workspace?: string;
  offset?: number;
  limit: number;
}

export function pageOf<T>(all: T[], { offset = 0, limit }: PageQuery): Page<T> {
  return { items: all.slice(offset, offset + limit), total: all.length };
}
