import { eq } from 'drizzle-orm';
import { approvalMode } from '../agents/approval-modes.ts';
import type { ClusterView } from '../cluster/contract.ts';
import { ClusterState } from '../detect/state.ts';
import { allowedTools } from '../gate/gate.ts';
import type { Standing } from '../gate/standing.ts';
import { runs } from '../store/schema.ts';
import { type Evidence, gatherEvidence } from '../tools/kubernetes/diagnosis/evidence.ts';
import { resolveQuestion } from '../tools/kubernetes/diagnosis/resolve.ts';
import { callTool, onTimeline, type Working } from './tool-calls.ts';

const OBJECT_READERS = ['diagnose', 'cluster_health', 'get_resource', 'list_resources'];
export const LOG_READERS = ['diagnose', 'get_logs'];

const NO_EVIDENCE: Evidence = { text: '', findings: [], subjects: [] };

/** The first of the texts that names an object or a namespace. */
async function firstNaming(view: ClusterView, texts: string[]): Promise<string | undefined> {
  const state = new ClusterState(await view.snapshot(), Date.now());
  const resolved = texts.filter(Boolean).map((text) => ({ text, ...resolveQuestion(text, state) }));
  return (resolved.find(({ named }) => named.length > 0) ?? resolved.find(({ namespaces }) => namespaces.length > 0))
    ?.text;
}

async function clusterEvidence(working: Working, view: ClusterView, onlyIfNamed: boolean): Promise<Evidence> {
  const { core, run } = working;
  const { prompt, context, subjects } = run;
  const isSettled = subjects.length > 0 || (!context && !onlyIfNamed);
  const question = isSettled ? prompt : await firstNaming(view, [prompt, context]);
  if (!question && onlyIfNamed) return NO_EVIDENCE;

  let evidence: Evidence | undefined;
  const call = { id: 'evidence', tool: 'gather_evidence', input: { cluster: run.cluster } };
  const { text } = await onTimeline(working, call, async () => {
    evidence = await gatherEvidence(view, question ?? prompt, { subjects });
    return evidence.text;
  });
  if (!evidence) return { ...NO_EVIDENCE, text: `Could not check the cluster: ${text}` };
  const touched = [
    ...new Set([...evidence.subjects, ...evidence.findings].flatMap(({ namespace }) => namespace ?? [])),
  ];
  await core.db.update(runs).set({ touched }).where(eq(runs.id, run.id));
  return evidence;
}

/** What code can find out before the model is asked. It reads nothing that the agent's own tools could not. */
export async function evidenceFor(working: Working, standing: Standing, isFollowUp: boolean): Promise<Evidence> {
  const { core, run, signal } = working;
  const { agent, reach } = standing;
  if (run.trigger === 'outcome' && run.subjects.length === 0) return NO_EVIDENCE;
  const tools = allowedTools(core, standing).filter((tool) => approvalMode(agent, tool) === 'automatic');
  const mayUse = (names: string[]): boolean => tools.some(({ name }) => names.includes(name));
  const upFront = isFollowUp ? [] : tools.filter((tool) => tool.access === 'read' && tool.upFront);
  const view = core.clusters.get(run.cluster).view(mayUse(LOG_READERS) ? reach : { ...reach, hiddenLogs: '*' }, signal);

  const [evidence, ...analyses] = await Promise.all([
    // "And why is that?" is about what the thread has shown, and a specialist brings its own overview.
    mayUse(OBJECT_READERS) ? clusterEvidence(working, view, isFollowUp || upFront.length > 0) : NO_EVIDENCE,
    ...upFront.map(({ name }) => callTool(working, `up-front-${name}`, { tool: name, input: {} })),
  ]);
  return { ...evidence, text: [...analyses, evidence].flatMap(({ text }) => text || []).join('\n\n') };
}
