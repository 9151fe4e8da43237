import type { Agent } from '../domain/agent.ts';
import { Refusal } from '../domain/errors.ts';
import { type Budgets, DEFAULT_BUDGETS, DEFAULT_MODEL_ID, type Model, modelSchema } from '../domain/model.ts';
import { DEFAULT_MODEL, type Settings } from '../domain/settings.ts';
import type { Core } from './core.ts';

/** The default model that the environment describes, until an admin saves one of that name. */
function modelFromEnvironment({ env }: Pick<Core, 'env'>): Model | undefined {
  if (!env.ANTHROPIC_API_KEY) return undefined;
  const modelId = env.COUNTERSIGN_MODEL || DEFAULT_MODEL_ID;
  return modelSchema.parse({ provider: 'anthropic', modelId, baseUrl: env.ANTHROPIC_BASE_URL || undefined });
}

export function allModels(core: Pick<Core, 'env'>, settings: Pick<Settings, 'model'>): Map<string, Model> {
  const fallback = modelFromEnvironment(core);
  return new Map([...(fallback ? [[DEFAULT_MODEL, fallback] as const] : []), ...settings.model]);
}

/** The agent's own, else its cluster's, else the default. Undefined when there is none, and rules answer. */
export function modelFor(core: Core, settings: Settings, agent: Agent, cluster: string): Model | undefined {
  const name = agent.spec.model ?? settings.cluster.get(cluster)?.model ?? DEFAULT_MODEL;
  const model = allModels(core, settings).get(name);
  if (model || name === DEFAULT_MODEL) return model;
  throw new Refusal('not_found', `Model "${name}" is no longer listed. An admin can add it or choose another.`);
}

export function budgetsFor(agent: Agent, model: Model | undefined): Budgets {
  return { ...DEFAULT_BUDGETS, ...model?.budgets, ...agent.spec.budgets };
}
