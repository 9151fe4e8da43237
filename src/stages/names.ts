/** In the order in which work flows. Each is also the name of its queue. */
export const STAGES = ['observe', 'analyse', 'act', 'feedback', 'recommend'] as const;
export type Stage = (typeof STAGES)[number];

/** Takes any letter case, and the American spelling. */
export function stageNamed(typed: string): Stage | undefined {
  const name = typed.trim().toLowerCase().replace('analyze', 'analyse');
  return STAGES.find((stage) => stage === name);
}
