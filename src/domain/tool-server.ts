import { z } from 'zod';

export const toolServerSchema = z.strictObject({ url: z.url() });
