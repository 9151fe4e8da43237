import { z } from 'zod';
import type { PageQuery } from '../../domain/page.ts';

export const pageQuerySchema = z.strictObject({
  cluster_id: z.string().optional(),
  workspace: z.string().optional(),
  limit: z.coerce.number().int().min(1).max(200).default(50),
  offset: z.coerce.number().int().min(0).default(0),
});

export function toPageQuery({ cluster_id, workspace, limit, offset }: z.infer<typeof pageQuerySchema>): PageQuery {
  return { cluster: cluster_id, workspace, limit, offset };
}

export function pageSchema<Item extends z.ZodType>(
  item: Item,
): z.ZodObject<{ items: z.ZodArray<Item>; total: z.ZodInt }> {
  return z.object({ items: z.array(item), total: z.int() });
}
