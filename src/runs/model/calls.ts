import type { ToolResultBlockParam } from '@anthropic-ai/sdk/resources/messages';
import type { CallResult, ModelCall, Turn } from './contract.ts';
import { resultBlock } from './messages.ts';

const STOPPED: CallResult = { text: 'Not run: the turn was stopped.', isError: true };
const OVER_LIMIT: CallResult = { text: 'Not run: the turn has reached its limit.', isError: true };

/** Neighbouring reads share a group, so that no read overtakes a write that was asked for before it. */
function groupCalls(calls: ModelCall[], turn: Turn): ModelCall[][] {
  const groups: ModelCall[][] = [];
  let reads: ModelCall[] | undefined;
  for (const call of calls) {
    const isRead = turn.runsInParallel(call.tool);
    if (isRead && reads) {
      reads.push(call);
    } else {
      const group = [call];
      groups.push(group);
      reads = isRead ? group : undefined;
    }
  }
  return groups;
}

/** Runs the first `allowed` calls, and gives every call a result. */
export async function runCalls(calls: ModelCall[], allowed: number, turn: Turn): Promise<ToolResultBlockParam[]> {
  async function run(call: ModelCall): Promise<ToolResultBlockParam> {
    if (turn.signal.aborted) return resultBlock(call, STOPPED);
    // The input is part of the signed history, so the tool gets a copy.
    return resultBlock(call, await turn.execute(structuredClone(call)));
  }
  const results: ToolResultBlockParam[] = [];
  for (const group of groupCalls(calls.slice(0, allowed), turn)) results.push(...(await Promise.all(group.map(run))));
  return [...results, ...calls.slice(allowed).map((call) => resultBlock(call, OVER_LIMIT))];
}
