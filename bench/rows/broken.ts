import { least, median, type Result, sample, show, timed } from '../figures.ts';
import { type Peer, withPeers } from '../mcp/peers.ts';
import { type Product, withProduct } from '../product.ts';
import { CLUSTER_SCOPED, type Planted } from '../scene.ts';
import type { Stage } from '../stage.ts';

/** The faults whose object the text does not name, as `namespace/name` or `namespace: name`. */
export function hiddenFaults(planted: Planted[], text: string): string[] {
  const isNamed = ({ namespace, fault: { subject } }: Planted): boolean => {
    const place = CLUSTER_SCOPED.includes(subject.kind) ? ' ' : `${namespace}(/|: )`;
    return new RegExp(`${place}${subject.name}(?![\\w-])`).test(text);
  };
  return planted.filter((each) => !isNamed(each)).map(({ fault }) => fault.name);
}

/** The median time from the question until the model has the evidence, and that evidence. */
export async function askWhatIsBroken(product: Product): Promise<{ ms: number; evidence: string }> {
  const answers = await sample(21, () => product.ask('What is broken?'));
  const [, evidence = ''] = /<evidence>(.*)<\/evidence>/s.exec(answers.at(-1)?.requests[0]?.lastUserText ?? '') ?? [];
  return { ms: median(answers.map(({ untilModelMs }) => untilModelMs)), evidence };
}

async function listPods(peer: Peer): Promise<{ name: string; ms: number; bytes: number }> {
  const calls = await sample(5, () => timed(() => peer.call(peer.listPods)));
  const listing = calls.at(-1)?.value ?? '';
  if (!listing.includes('CrashLoopBackOff')) throw new Error(`${peer.name} listed no pods: ${listing.slice(0, 300)}`);
  return { name: peer.name, ms: median(calls.map(({ ms }) => ms)), bytes: Buffer.byteLength(listing) };
}

export async function whatIsBroken(stage: Stage): Promise<Result> {
  const { ms, evidence } = await withProduct(stage, askWhatIsBroken);
  const peers = await withPeers(stage, (all) => sample(all.length, (index) => listPods(all[index] as Peer)));
  const [fastest, smallest] = [least(peers, (peer) => peer.ms), least(peers, (peer) => peer.bytes)];
  const bytes = Buffer.byteLength(evidence);
  const hidden = hiddenFaults(stage.planted, evidence);
  const faults = stage.planted.length;
  return {
    rows: [
      {
        work: '"What is broken?" at 3,000 pods: time',
        ours: show.ms(ms),
        peer: `${show.ms(fastest.ms)} (${fastest.name})`,
        ratio: `${show.times(fastest.ms / ms)} faster`,
        target: { text: '10x faster', met: ms * 10 <= fastest.ms },
      },
      {
        work: '"What is broken?" at 3,000 pods: size',
        ours: `${show.kB(bytes)}, naming ${faults - hidden.length} of ${faults} faults`,
        peer: `${show.kB(smallest.bytes)} (${smallest.name})`,
        ratio: `${show.times(smallest.bytes / bytes)} smaller`,
        target: { text: '8 kB or less, no fault hidden', met: bytes <= 8000 && hidden.length === 0 },
      },
    ],
    notes: [
      ...peers.map((peer) => `${peer.name} lists all pods in ${show.ms(peer.ms)} and ${show.kB(peer.bytes)}.`),
      ...(hidden.length > 0 ? [`"What is broken?" does not name ${hidden.join(', ')}.`] : []),
    ],
  };
}
