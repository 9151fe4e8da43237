import { z } from 'zod';
import type { ClusterView, LogQuery } from '../../../cluster/contract.ts';
import { digestLog } from '../../../cluster/log-digest.ts';
import {
  type ContainerStatus,
  failingContainer,
  lastTermination,
  type Pod,
  podStatus,
} from '../../../cluster/pod-status.ts';
import { hasStatus } from '../../../cluster/resources.ts';
import { Refusal } from '../../../domain/errors.ts';
import { redact } from '../../../domain/redact.ts';
import { clip, parseDuration, plural } from '../../../domain/text.ts';
import type { ReadTool } from '../../contract.ts';
import { findPods } from './find-pods.ts';
import { explain, MAX_CHARS, namespaceOf, tidy } from './lookup.ts';

const RECENT_MS = 3_600_000;
const MAX_HEADING = 900;

const input = z.object({
  name: z.string(),
  namespace: z.string().optional(),
  container: z.string().optional(),
  previous: z.boolean().optional(),
  since: z.string().optional().describe('e.g. 10m'),
  contains: z.string().optional(),
});

function containerNames({ spec }: Pod): string[] {
  return [...(spec?.containers ?? []), ...(spec?.initContainers ?? [])].map(({ name }) => name);
}

function endedRecently({ lastState }: ContainerStatus): boolean {
  return Date.now() - Date.parse(lastState?.terminated?.finishedAt ?? '') < RECENT_MS;
}

function chooseContainer(pod: Pod, asked: string): string {
  const names = containerNames(pod);
  if (asked && !names.includes(asked)) {
    throw new Refusal(
      'invalid',
      `Pod ${pod.metadata.name} has no container "${clip(asked, 80)}". It has: ${names.join(', ')}.`,
    );
  }
  const preferred = pod.metadata.annotations?.['kubectl.kubernetes.io/default-container'];
  const restarted = pod.status?.containerStatuses?.find(endedRecently);
  return (
    asked ||
    (failingContainer(pod)?.name ?? restarted?.name ?? names.find((name) => name === preferred) ?? names[0] ?? '')
  );
}

/** The values of `previous` worth reading. Just after a restart, the cause is in one log and the present in the other. */
function chooseInstances(status: ContainerStatus | undefined): boolean[] {
  if (!status?.lastState?.terminated || status.state?.terminated) return [false];
  if (status.state?.waiting) return [true];
  return endedRecently(status) ? [true, false] : [false];
}

function secondsIn(since: string): number | undefined {
  if (!since) return undefined;
  const ms = parseDuration(since);
  if (!ms) throw new Refusal('invalid', `"${clip(since, 40)}" is not a duration. Write it like 90s, 10m or 2h.`);
  return Math.ceil(ms / 1000);
}

function heading([pod, ...others]: [Pod, ...Pod[]], container: string, status: ContainerStatus | undefined): string {
  const ended = status && lastTermination(status);
  const siblings = containerNames(pod).filter((name) => name !== container);
  const facts = [
    `Pod ${pod.metadata.namespace}/${pod.metadata.name} (${podStatus(pod).status}), container ${container}`,
    status?.restartCount && plural(status.restartCount, 'restart'),
    ended && `last exit ${ended.exitCode} ${ended.reason ?? ''}`.trim(),
    siblings.length > 0 && `other containers: ${siblings.join(', ')}`,
    others.length > 0 && `${plural(others.length, 'other pod')} not read`,
  ];
  return clip(facts.filter(Boolean).join('; '), MAX_HEADING);
}

async function readInstance(cluster: ClusterView, query: LogQuery, room: number, contains: string): Promise<string> {
  const title = `${query.previous ? 'Previous' : 'Current'} instance`;
  try {
    const digest = await digestLog(cluster.logs(query), room, contains);
    return `${title}:\n${digest || (contains || query.sinceSeconds ? '[no matching lines]' : '[empty]')}`;
  } catch (error) {
    // The container has not started yet, or there was no earlier one.
    if (hasStatus(error, 400)) return `${title} has no log: ${clip(redact(error.message), 400)}`;
    throw explain(error, `the log of ${query.pod}`);
  }
}

export const getLogs: ReadTool<z.infer<typeof input>> = {
  name: 'get_logs',
  description: 'Folded log of a pod or workload. By default picks the failing pod, container and instance.',
  input,
  access: 'read',
  permission: 'get on pods and pods/log',
  async run(typed, { cluster }): Promise<string> {
    const sinceSeconds = secondsIn(tidy(typed.since));
    const pods = await findPods(cluster, typed.name, namespaceOf(typed.namespace));
    const [pod] = pods;
    const container = chooseContainer(pod, tidy(typed.container).toLowerCase());
    const { containerStatuses = [], initContainerStatuses = [] } = pod.status ?? {};
    const status = [...containerStatuses, ...initContainerStatuses].find(({ name }) => name === container);
    const title = heading(pods, container, status);
    const instances = typed.previous === undefined ? chooseInstances(status) : [typed.previous];
    const room = Math.floor((MAX_CHARS - title.length - 100) / instances.length);
    const query = { namespace: pod.metadata.namespace ?? '', pod: pod.metadata.name, container, sinceSeconds };
    const logs = await Promise.all(
      instances.map((previous) => readInstance(cluster, { ...query, previous }, room, typed.contains ?? '')),
    );
    const advice = logs.some((log) => /^.*\n\[[\d,]+ of /.test(log)) ? ['Narrow with contains or since.'] : [];
    return [title, ...logs, ...advice].join('\n');
  },
};
