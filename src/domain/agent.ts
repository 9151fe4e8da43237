import { z } from 'zod';
import { budgetsSchema } from './model.ts';
import { clusterNameSchema, nameSchema, namespaceSchema } from './names.ts';
import { serverUseSchema } from './tool-server.ts';
import { triggerSchema } from './trigger.ts';

export const API_VERSION = 'countersign.dev/v1alpha1';
export const BUILT_IN_AGENT = 'assistant';
export const MAX_INSTRUCTION_CHARS = 8000;

/** Namespaces by name, `*`, or a workspace. With neither field, every namespace. */
export const areaShape = {
  namespaces: z
    .array(z.union([z.literal('*'), namespaceSchema], 'A namespace has up to 63 letters, digits and dashes'))
    .min(1, 'Name a namespace, or "*" for all')
    .max(200)
    .optional(),
  workspace: nameSchema.optional(),
};
export type Area = z.infer<z.ZodObject<typeof areaShape>>;

export function namesOneArea(area: Area, check: z.RefinementCtx): void {
  if (area.namespaces && area.workspace) {
    check.addIssue({ code: 'custom', path: ['workspace'], message: 'Give namespaces or a workspace, not both' });
  }
}

const scopeSchema = z
  .strictObject({
    /** Empty: every cluster that an admin chose. */
    clusters: z.array(clusterNameSchema).max(100).default([]),
    ...areaShape,
    labelSelector: z.string().trim().min(1).max(1000).optional(),
  })
  .superRefine(namesOneArea);

const allowedToolSchema = z.strictObject(
  {
    name: z.string().trim().min(1).max(128),
    /** By default reads are automatic and writes manual. */
    approval: z.enum(['automatic', 'manual']).optional(),
  },
  'Give each tool as "name: <tool>"',
);

export const agentSpecSchema = z.strictObject({
  displayName: z.string().trim().min(1, 'Give the agent a name').max(80),
  description: z.string().trim().max(500).default(''),
  icon: z
    .string()
    .trim()
    .regex(/^(:[a-z0-9_+'-]{1,100}:|https:\/\/\S{1,500})$/, 'Give an emoji code such as :robot_face:, or an https URL')
    .default(':robot_face:'),
  /** Governs automatic triggers only: people can always run an agent. */
  enabled: z.boolean().default(true),
  instruction: z
    .string()
    .max(MAX_INSTRUCTION_CHARS, `Keep the instruction to ${MAX_INSTRUCTION_CHARS.toLocaleString('en-US')} characters`)
    .regex(/\S/, 'Tell the agent what to do'),
  /** Where it reports: a channel id or `#name`. */
  channel: z.string().trim().min(1).max(100).optional(),
  model: nameSchema.optional(),
  scope: scopeSchema.default({ clusters: [] }),
  tools: z.array(allowedToolSchema).max(100).default([]),
  /** The MCP servers it may use, and its grants for their tools. */
  toolServers: z.array(serverUseSchema).max(20).optional(),
  budgets: budgetsSchema.partial().default({}),
  triggers: z.array(triggerSchema).max(20).default([]),
});
export type AgentSpec = z.infer<typeof agentSpecSchema>;

export const agentResourceSchema = z.strictObject({
  apiVersion: z.literal(API_VERSION),
  kind: z.literal('Agent'),
  /** Without a name, one is made from the display name. */
  metadata: z.object({ name: nameSchema.optional() }).default({}),
  spec: agentSpecSchema,
});

export interface Agent {
  name: string;
  spec: AgentSpec;
  /** 0 for a built-in agent or template that was never saved. */
  version: number;
  /** The write tools that an admin confirmed as automatic, and who that was. */
  automatic: Record<string, string>;
  /** `namespace/name` of the Agent resource that it follows. It can then be changed only there. */
  resource?: string | null;
}
