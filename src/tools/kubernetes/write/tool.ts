import { z } from 'zod';
import type { WriteTool } from '../../contract.ts';
import type { ChangeRequest } from './request.ts';
import { kubernetesWriter } from './writer.ts';

export const textSchema = z.string().trim().min(1);

export function writeTool<Input>(
  definition: Omit<WriteTool<Input, ChangeRequest>, 'access' | 'writer'>,
): WriteTool<Input, ChangeRequest> {
  return { ...definition, access: 'write', writer: kubernetesWriter };
}
