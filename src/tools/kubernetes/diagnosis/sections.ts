import type { ClusterView } from '../../../cluster/contract.ts';
import { failingContainer } from '../../../cluster/pod-status.ts';
import type { Diagnosis } from '../../../detect/detect.ts';
import { isLive, type Pod } from '../../../detect/objects.ts';
import { type LogSource, refTo } from '../../../detect/problem.ts';
import type { ClusterState } from '../../../detect/state.ts';
import { describeRef, type KubeObject } from '../../../domain/kube.ts';
import { plural } from '../../../domain/text.ts';
import {
  ago,
  describeConnections,
  describeEvents,
  describeEviction,
  describeRollout,
  describeState,
} from './describe.ts';
import { readLog } from './logs.ts';
import { bullet, fenced, fitting, headline } from './markdown.ts';

const FAILING_LOG_CHARS = 1200;
const HEALTHY_LOG_CHARS = 500;
const MAX_BULLET_BYTES = 2800;

/** Something is reported wrong, or has been slow for longer than its rule waits. The rest is just starting. */
export function isFault(diagnosis: Diagnosis): boolean {
  return diagnosis.isDue(diagnosis.slow ? undefined : 0);
}

async function logBlock(view: ClusterView, source: LogSource | undefined, maxChars: number): Promise<string[]> {
  if (!source) return [];
  const log = await readLog(view, source, maxChars);
  const title = `${log.previous ? 'Previous log' : 'Log'} of container ${log.container} in ${log.pod}`;
  if ('failure' in log) return [bullet(`${title} could not be read: ${log.failure}`)];
  return log.digest ? [`\n${title}:`, fenced(log.digest)] : [bullet(`${title} is empty`)];
}

function section(title: string, lines: string[], log: string[]): string {
  const shown = fitting(lines.map(bullet), MAX_BULLET_BYTES);
  const cut =
    shown.length < lines.length ? [bullet(`${plural(lines.length - shown.length, 'more line')} left out`)] : [];
  return [headline(title), ...shown, ...cut, ...log].join('\n');
}

/** All the evidence for one cause. */
export async function diagnosisSection(view: ClusterView, diagnosis: Diagnosis, state: ClusterState): Promise<string> {
  const { finding, logs } = diagnosis;
  const object = state.get(finding);
  const fault = isFault(diagnosis);
  const since = ago(finding.since, state);
  const timing = since && `began ${since}`;
  // The rollout has a line of its own here.
  const evidence = finding.evidence.filter((line) => !/^Revision \d+ changed /.test(line));
  const told = [finding.summary, finding.impact, ...evidence].join('\n');
  const isNews = (line: string): boolean =>
    !line.startsWith('Status: ') && !told.includes(line.replace(/^Image: /, ''));
  const standing = object ? describeState(object, state).filter(isNews) : [];
  const lines = [
    [fault ? `${finding.reason}, ${finding.severity}` : finding.summary, timing, finding.impact]
      .filter(Boolean)
      .join('; '),
    ...evidence,
    ...(object ? describeRollout(object, state) : []),
    ...(fault && finding.fix ? [`Suggested fix: ${finding.fix.summary}`] : []),
    ...standing,
    ...(object && logs ? describeConnections(object, state) : []),
    ...describeEvents(finding, told, state),
  ];
  const verdict = finding.reason === 'StuckTerminating' ? 'being deleted' : 'just starting';
  const title = `${describeRef(finding)}: ${fault ? finding.summary : `${verdict}, too early to judge`}`;
  return section(title, lines, await logBlock(view, logs, FAILING_LOG_CHARS));
}

/** The failing or else the main container, of a running pod if there is one. */
function logSourceOf(pods: Pod[]): LogSource | undefined {
  const current = pods.filter(({ metadata, status }) => !metadata.deletionTimestamp && status?.phase !== 'Pending');
  const pod = current.find(isLive) ?? current.find(({ status }) => status?.phase === 'Succeeded') ?? current[0];
  if (!pod) return undefined;
  const { namespace = '', name, annotations } = pod.metadata;
  const failing = failingContainer(pod);
  const container =
    failing?.name ?? annotations?.['kubectl.kubernetes.io/default-container'] ?? pod.spec?.containers[0]?.name;
  return container ? { namespace, pod: name, container, previous: !!failing?.previous } : undefined;
}

/** An object with no finding of its own. Its log is read too, since an application can fail while its pods are ready. */
export async function objectSection(
  view: ClusterView,
  object: KubeObject,
  verdict: string,
  state: ClusterState,
): Promise<string> {
  const ref = refTo(object);
  const source = logSourceOf(state.podsOf(ref));
  const lines = [
    ...describeState(object, state),
    ...describeEviction(state.podsOf(ref)),
    ...describeRollout(object, state),
    ...describeConnections(object, state),
    ...describeEvents(ref, '', state),
  ];
  return section(`${describeRef(ref)}: ${verdict}`, lines, await logBlock(view, source, HEALTHY_LOG_CHARS));
}
