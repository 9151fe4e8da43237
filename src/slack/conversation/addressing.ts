import { agentNames, normaliseAgentName } from '../../agents/registry.ts';
import { Refusal } from '../../domain/errors.ts';
import { toResourceName } from '../../domain/names.ts';
import { closest } from '../../domain/suggest.ts';
import { DO_YOUR_JOB } from '../../runs/start.ts';
import type { Database } from '../../store/contract.ts';

/** Splits "security-auditor check shop" or "Security Auditor: check shop" into the agent and its prompt. */
export async function pickAgent(db: Database, text: string): Promise<{ agent?: string; prompt: string }> {
  const names = await agentNames(db);
  const [, label = '', afterLabel = ''] = /^([^:,\n]{1,80})[:,](?:\s+|$)(.*)$/s.exec(text) ?? [];
  const [, word = '', afterWord = ''] = /^[@`"*]*([\w-]+)[`"*]*(?:\s+|$)(.*)$/s.exec(text) ?? [];
  const readings = [
    { agent: toResourceName(label), prompt: afterLabel },
    { agent: normaliseAgentName(word), prompt: afterWord },
  ];
  const picked = readings.find(({ agent }) => names.includes(agent));
  if (picked) return { agent: picked.agent, prompt: picked.prompt || DO_YOUR_JOB };

  const slip = toResourceName(label);
  const meant = text.startsWith(`${label}:`) && closest(slip, names);
  if (meant && !meant.startsWith(slip) && slip.length > 5) {
    throw new Refusal(
      'not_found',
      `There is no agent named "${label}". Did you mean "${meant}"? If not, leave out the colon.`,
    );
  }
  return { prompt: text };
}
