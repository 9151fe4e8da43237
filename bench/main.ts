import { cpus, totalmem } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { Command, InvalidArgumentError } from 'commander';
import { note, print } from '../src/cli/terminal.ts';
import { describeError } from '../src/domain/errors.ts';
import { markdownTable, type Result, show } from './figures.ts';
import { watchLoad } from './processes.ts';
import { whatIsBroken } from './rows/broken.ts';
import { bytesToModel } from './rows/bytes.ts';
import { compare, podFigures, storedRuns } from './rows/growth.ts';
import { memory } from './rows/memory.ts';
import { scanAgainstKubectl } from './rows/scan.ts';
import { acknowledgement, latency } from './rows/slack.ts';
import { onStage, type Stage } from './stage.ts';

const AT_3000_PODS: Record<string, (stage: Stage) => Promise<Result>> = {
  broken: whatIsBroken,
  scan: scanAgainstKubectl,
  ack: acknowledgement,
  latency,
  memory,
  runs: storedRuns,
};
const NAMES = ['bytes', ...Object.keys(AT_3000_PODS), 'pods'];

function rowNames(typed: string): string[] {
  const names = typed.toLowerCase().match(/[^\s,]+/g) ?? [];
  if (names.length > 0 && names.every((name) => NAMES.includes(name))) return names;
  throw new InvalidArgumentError(`Choose from ${NAMES.join(', ')}.`);
}

async function measure(stage: Stage, only: string[]): Promise<{ results: Result[]; loads: string[] }> {
  const loads: string[] = [];
  const at = async <T>(pods: number, name: string, row: (stage: Stage) => Promise<T>): Promise<T> => {
    await stage.fleet.growTo(pods);
    await sleep(1000);
    const load = watchLoad();
    await sleep(1000);
    loads.push(`${name} ${Math.round(load() * 100)}%`);
    note(`${show.ms(performance.now())}: measuring ${name} with ${show.count(pods)} healthy pods`);
    return row(stage);
  };
  const results: Result[] = [];
  // One failure should not cost the other rows their figures.
  const failed =
    (name: string) =>
    (error: unknown): undefined => {
      results.push({ rows: [], notes: [`**${name} could not be measured:** ${describeError(error)}`] });
      process.exitCode = 1;
    };
  const add = async (pods: number, name: string, row: (stage: Stage) => Promise<Result>): Promise<void> => {
    if (only.includes(name)) await at(pods, name, row).then((result) => results.push(result), failed(name));
  };
  await add(0, 'bytes', bytesToModel);
  const small = only.includes('pods') && (await at(1000, 'pods', podFigures).catch(failed('pods')));
  for (const [name, row] of Object.entries(AT_3000_PODS)) await add(3000, name, row);
  if (small) await add(10_000, 'pods', async () => compare('1,000 to 10,000 pods', small, await podFigures(stage)));
  return { results, loads };
}

const { only } = new Command('npm run bench --')
  .description('Measures Countersign and its peers on one sandbox cluster. Needs Linux.')
  .option('--only <rows>', `some of ${NAMES.join(',')}`, rowNames, NAMES)
  .parse()
  .opts<{ only: string[] }>();

const { results, loads } = await onStage((stage) => measure(stage, only));
const rows = results
  .flatMap((result) => result.rows)
  .map(({ work, ours, peer = '', ratio = '', target }) => {
    const verdict = target ? [target.text, target.met ? 'met' : '**missed**'] : ['', ''];
    return [work, ours, peer, ratio, ...verdict];
  });
const notes = [
  ...results.flatMap((result) => result.notes ?? []),
  `${cpus().length} cores (${cpus()[0]?.model}), ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.versions.node}; the run took ${Math.round(performance.now() / 1000)} s.`,
  `Share of all cores that was busy just before each measurement: ${loads.join(', ')}.`,
];
print(markdownTable(['Work', 'Countersign', 'Best peer', 'Ratio', 'Target', 'Result'], rows));
print(`\n${notes.map((line) => `- ${line}`).join('\n')}`);
