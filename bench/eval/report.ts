import type { Model } from '../../src/domain/model.ts';
import { plural } from '../../src/domain/text.ts';
import { markdownTable, show, sum } from '../figures.ts';
import type { Attempt } from './attempt.ts';
import { UNHEALABLE } from './healed.ts';

export interface Case extends Attempt {
  name: string;
  /** Absent where nothing could heal it. */
  healed?: boolean;
}

function line({ name, healed, runs, proposals }: Case): string[] {
  const changes = proposals.map(({ tools, status, outcome }) => `${tools.join('+')} (${outcome ?? status})`);
  const verdict = healed === undefined ? `cannot heal: ${UNHEALABLE[name]}` : healed ? 'yes' : 'no';
  return [name, verdict, changes.join(', '), show.count(sum(runs.map(({ tokens }) => tokens)))];
}

export function report(cases: Case[], model: Model | undefined, requests: number): string {
  const runs = cases.flatMap((each) => each.runs);
  const scored = cases.filter(({ healed }) => healed !== undefined);
  const isPriced = !model || runs.some(({ cost }) => cost !== null);
  const cost = isPriced ? `$${sum(runs.map((run) => run.cost ?? 0)).toFixed(2)}` : 'cost unknown (give --prices)';
  const withoutModel = model ? cases.filter((each) => each.runs.some(({ madeBy }) => madeBy !== 'model')) : [];
  return [
    markdownTable(['Fault', 'Healed', "Proposals (Countersign's own verdict)", 'Tokens'], cases.map(line)),
    '',
    `${model?.modelId ?? 'Rules only'}: ${scored.filter(({ healed }) => healed).length} of ${scored.length} healed; ${cases.length - scored.length} more cannot heal in the sandbox.`,
    `${plural(sum(cases.map(({ proposals }) => proposals.length)), 'proposal')}, ${plural(requests, 'model request')}, ${plural(sum(runs.map(({ tokens }) => tokens)), 'token')}, ${cost}.`,
    ...(withoutModel.length > 0
      ? [
          `This is not the model's score: it failed or ran out of budget on ${withoutModel.map(({ name }) => name).join(', ')}.`,
        ]
      : []),
  ].join('\n');
}
