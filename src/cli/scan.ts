import { loadClusters } from '../cluster/clusters.ts';
import type { Cluster, ClusterView, Snapshot } from '../cluster/contract.ts';
import { SNAPSHOT_TYPES } from '../cluster/kinds.ts';
import { readSnapshot } from '../cluster/read-snapshot.ts';
import { NOT_PERMITTED } from '../cluster/resources.ts';
import { diagnose, touchesNamespace } from '../detect/detect.ts';
import { groupBy, listSome } from '../detect/objects.ts';
import { ClusterState } from '../detect/state.ts';
import { Refusal } from '../domain/errors.ts';
import type { Finding, Unchecked } from '../domain/finding.ts';
import { describeRef } from '../domain/kube.ts';
import { createLogger } from '../domain/log.ts';
import { WHOLE_CLUSTER } from '../domain/reach.ts';
import { didYouMean } from '../domain/suggest.ts';
import { clip, parseDuration, plural } from '../domain/text.ts';
import { addLogs } from '../tools/kubernetes/diagnosis/logs.ts';
import { print, printJson } from './terminal.ts';

export interface ScanOptions {
  namespace?: string;
  grace?: string;
  json?: boolean;
  context?: string;
}

interface Result {
  findings: Finding[];
  unchecked: Unchecked[];
  /** How many more findings there would be with no waiting period. */
  waiting: number;
}

function graceOf(typed: string | undefined): number | undefined {
  const ms = typed === undefined ? undefined : parseDuration(typed);
  if (typed === undefined || ms !== undefined) return ms;
  throw new Refusal('invalid', `--grace takes a duration such as 0s, 90s or 5m, not "${clip(typed, 40)}".`);
}

function namespaceOf(typed: string | undefined): string | undefined {
  const namespace = typed?.trim().toLowerCase();
  if (namespace === undefined || /^[a-z0-9-]{1,63}$/.test(namespace)) return namespace;
  throw new Refusal('invalid', `"${clip(namespace, 80)}" is not a namespace name. Leave -n out to scan them all.`);
}

/** A namespace's fault may lie outside it, in a node or a webhook, so all is read where that is permitted. */
async function read(cluster: Cluster, namespace: string | undefined): Promise<[ClusterView, Snapshot]> {
  const whole = cluster.view(WHOLE_CLUSTER);
  const snapshot = await readSnapshot(whole);
  const refused = snapshot.unchecked.some(({ kind, reason }) => kind === 'Pod' && reason === NOT_PERMITTED);
  if (!namespace || !refused || snapshot.isComplete('Pod', namespace)) return [whole, snapshot];
  const narrow = cluster.view({ namespaces: [namespace] });
  const within = await readSnapshot(narrow);
  within.unchecked.push(...snapshot.unchecked.filter(({ kind }) => !within.kinds().includes(kind)));
  return [narrow, within];
}

function checkScope(snapshot: Snapshot, namespace: string | undefined): void {
  const sawAnything = SNAPSHOT_TYPES.some(
    ({ kind }) => snapshot.isComplete(kind, namespace) || snapshot.list(kind, namespace).length > 0,
  );
  if (!sawAnything) {
    const reason = snapshot.unchecked[0]?.reason.replace(/^could not check: /, '');
    const next =
      reason === NOT_PERMITTED ? 'Name a namespace that you may read with -n' : 'Check KUBECONFIG and --context';
    throw new Refusal('invalid', `Cannot read cluster ${snapshot.cluster}: ${reason}. ${next}.`);
  }
  if (namespace && snapshot.find('Namespace', undefined, namespace) === 'missing') {
    const known = snapshot.list('Namespace').map(({ metadata }) => metadata.name);
    throw new Refusal(
      'not_found',
      `Cluster ${snapshot.cluster} has no namespace "${namespace}".${didYouMean(namespace, known)}`,
    );
  }
}

async function examine(cluster: Cluster, namespace: string | undefined, graceMs: number | undefined): Promise<Result> {
  const [view, snapshot] = await read(cluster, namespace);
  checkScope(snapshot, namespace);
  const state = new ClusterState(snapshot, Date.now());
  const diagnoses = diagnose(state).filter((each) => touchesNamespace(each, namespace));
  const due = diagnoses.filter((each) => each.isDue(graceMs));
  const concernsScope = (gap: Unchecked): boolean =>
    !namespace || (gap.namespace ? gap.namespace === namespace : !snapshot.isComplete(gap.kind, namespace));
  return {
    findings: await addLogs(view, due),
    unchecked: [...snapshot.unchecked, ...state.unreadable].filter(concernsScope),
    waiting: diagnoses.filter((each) => each.isDue(0) && !each.isDue(graceMs)).length,
  };
}

function findingLines({ severity, reason, summary, impact, evidence, fix, ...ref }: Finding): string[] {
  return [
    `${severity.toUpperCase()}  ${describeRef(ref)}  ${reason}`,
    `  ${summary}`,
    ...(impact ? [`  Impact: ${impact}`] : []),
    ...evidence.map((line) => `    ${line}`),
    ...(fix ? [`  Fix: ${fix.summary}`] : []),
    '',
  ];
}

function asText({ findings, unchecked, waiting }: Result, place: string): string {
  const gaps = [...groupBy(unchecked, ({ reason }) => reason)].map(
    ([reason, alike]) => `Not checked (${reason}): ${listSome([...new Set(alike.map(({ kind }) => kind))], 30)}`,
  );
  const count = findings.length > 0 ? plural(findings.length, 'finding') : 'No findings';
  return [
    ...findings.flatMap(findingLines),
    ...gaps,
    `${count} in ${gaps.length > 0 ? 'what could be checked of ' : ''}${place}.`,
    ...(waiting > 0 ? [`${plural(waiting, 'problem')} too recent to report; --grace 0s shows all.`] : []),
  ].join('\n');
}

function asJson({ findings, unchecked }: Result): object {
  const shown = findings.map(({ cluster, namespace = null, kind, name, reason, severity, summary, ...more }) => ({
    ...{ cluster, namespace, kind, name, reason, severity, summary },
    evidence: [...more.evidence, ...(more.impact ? [`Impact: ${more.impact}`] : [])],
    fix: more.fix,
  }));
  return { findings: shown, unchecked };
}

/** Runs the detectors once against the kubeconfig's cluster and prints what they find. Gives the exit code. */
export async function scan(options: ScanOptions): Promise<number> {
  const graceMs = graceOf(options.grace);
  const namespace = namespaceOf(options.namespace);
  const clusters = loadClusters({ kubeconfig: process.env.KUBECONFIG, log: createLogger('silent') });
  try {
    const cluster = clusters.get(options.context ?? clusters.current);
    const result = await examine(cluster, namespace, graceMs);
    const place = `${namespace ? `namespace ${namespace} of ` : ''}cluster ${cluster.name}`;
    if (options.json) printJson(asJson(result));
    else print(asText(result, place));
    return 0;
  } finally {
    await clusters.close();
  }
}
