import { EVENT, groupOf, SNAPSHOT_TYPES } from '../../src/cluster/kinds.ts';
import { median, type Result, sample, show } from '../figures.ts';
import { runProgram } from '../processes.ts';
import type { Stage } from '../stage.ts';
import { hiddenFaults } from './broken.ts';

/** kubectl is spared the events, of which scan reads only the warnings, and the custom kinds. */
const KINDS = SNAPSHOT_TYPES.filter((type) => type !== EVENT).map(({ plural, apiVersion }) =>
  [plural, groupOf(apiVersion)].filter(Boolean).join('.'),
);

export async function timeScan(stage: Stage): Promise<number> {
  const { ms, output } = await runProgram(stage, [process.execPath, stage.main, 'scan', '--grace', '0s']);
  const hidden = hiddenFaults(stage.planted, output.toString());
  if (hidden.length > 0) throw new Error(`scan did not report ${hidden.join(', ')}`);
  return ms;
}

export async function scanAgainstKubectl(stage: Stage): Promise<Result> {
  const pairs = await sample(5, async () => ({
    ours: await timeScan(stage),
    theirs: (await runProgram(stage, [stage.kubectl, 'get', KINDS.join(','), '-A', '-o', 'json'])).ms,
  }));
  const [ours, theirs] = [median(pairs.map((pair) => pair.ours)), median(pairs.map((pair) => pair.theirs))];
  return {
    rows: [
      {
        work: '`countersign scan` at 3,000 pods, whole process',
        ours: show.ms(ours),
        peer: `${show.ms(theirs)} (kubectl, ${KINDS.length} kinds)`,
        ratio: `${show.times(theirs / ours)} faster`,
        target: { text: '3x faster', met: ours * 3 <= theirs },
      },
    ],
  };
}
