import type { V1ControllerRevision } from '@kubernetes/client-node';
import type { Snapshot } from '../cluster/contract.ts';
import type { KubeObject, Typed } from '../domain/kube.ts';
import { redact, redactObject } from '../domain/redact.ts';
import { clip } from '../domain/text.ts';
import { controllerOf, createdAt, type Pod, type PodTemplate, type Workload } from './objects.ts';
import { keyOf, refTo } from './problem.ts';
import { ClusterState } from './state.ts';

const REVISION = 'deployment.kubernetes.io/revision';
const EARLIER_REVISIONS = 'deployment.kubernetes.io/revision-history';
const GENERATED = /^metadata\.(creationTimestamp|labels\.pod-template-hash)$|\$patch$/;

/** One version of a workload's pod template. */
export interface Revision {
  number: number;
  template: PodTemplate;
  /** When the template first appeared, which for one that was returned to is not when it last did. */
  createdAt: number | undefined;
  /** The workload has run this template before, left it, and come back. */
  returnedTo: boolean;
  made(pod: Pod): boolean;
}

export interface Rollout {
  revision: number;
  previousRevision: number;
  /** ISO time; unknown for a rollback. */
  at?: string;
  isRollback: boolean;
  /** Masked, one for each field: `containers[api].image: api:1 → api:2`. */
  changes: string[];
}

function replicaSetRevisions(workload: KubeObject, state: ClusterState): Revision[] {
  return state.ownedBy<Workload>(refTo(workload), 'ReplicaSet').map((set) => ({
    number: Number(set.metadata.annotations?.[REVISION]),
    template: set.spec?.template ?? {},
    createdAt: createdAt(set),
    returnedTo: !!set.metadata.annotations?.[EARLIER_REVISIONS],
    made: (pod): boolean => controllerOf(pod)?.name === set.metadata.name,
  }));
}

function controllerRevisions(workload: KubeObject, state: ClusterState): Revision[] {
  const byOwner = state.index<Typed<V1ControllerRevision>>('owner', 'ControllerRevision', (revision) => {
    const controller = controllerOf(revision);
    return controller && keyOf({ ...controller, namespace: revision.metadata.namespace });
  });
  const all = (byOwner.get(keyOf(refTo(workload))) ?? []).toSorted((a, b) => b.revision - a.revision);
  // Going back renumbers the old object, which leaves a hole; times are only exact to the second.
  const renumbered = (all[0]?.revision ?? 0) > all.length;
  return all.map((revision, position) => {
    const age = (createdAt(revision) ?? 0) - (createdAt(all[position + 1] ?? revision) ?? 0);
    return {
      number: revision.revision,
      template: (revision.data as Pick<Workload, 'spec'> | undefined)?.spec?.template ?? {},
      createdAt: createdAt(revision),
      returnedTo: position + 1 < all.length && (age < 0 || (age === 0 && renumbered)),
      made: ({ metadata: { labels } }): boolean => {
        const hash = labels?.['controller-revision-hash'];
        return hash === revision.metadata.name || revision.metadata.name.endsWith(`-${hash}`);
      },
    };
  });
}

/** Newest first; empty for kinds that keep no history. */
export function revisionsOf(workload: KubeObject, state: ClusterState): Revision[] {
  const all =
    workload.kind === 'Deployment' ? replicaSetRevisions(workload, state) : controllerRevisions(workload, state);
  return all.filter(({ number }) => Number.isInteger(number)).sort((a, b) => b.number - a.number);
}

/** Each leaf by its path. Items of a list go by their name, so that an insertion changes no other. */
function flatten(value: unknown, path = '', leaves = new Map<string, string>()): Map<string, string> {
  if (Array.isArray(value) && value.every((item) => typeof item?.name === 'string')) {
    for (const { name, ...rest } of value) {
      const key = `${path}[${name}]`;
      if (Object.keys(rest).length === 0) leaves.set(key, 'present');
      else flatten(rest, key, leaves);
    }
  } else if (typeof value === 'object' && value !== null && !Array.isArray(value)) {
    for (const [key, item] of Object.entries(value)) flatten(item, path ? `${path}.${key}` : key, leaves);
  } else if (value !== null && value !== undefined && !GENERATED.test(path)) {
    leaves.set(path, typeof value === 'string' ? value : JSON.stringify(value));
  }
  return leaves;
}

/** The paths at which two templates differ, with the later one's unmasked values. */
export function changedFields(before: PodTemplate, after: PodTemplate): Map<string, string | undefined> {
  const [old, fresh] = [flatten(before), flatten(after)];
  const paths = [...new Set([...fresh.keys(), ...old.keys()])].filter((path) => old.get(path) !== fresh.get(path));
  return new Map(paths.map((path) => [path, fresh.get(path)]));
}

function describeChanges(before: PodTemplate, after: PodTemplate): string[] {
  const [old, fresh] = [before, after].map((template) =>
    flatten(
      redactObject({ apiVersion: 'apps/v1', kind: 'ReplicaSet', metadata: { name: '' }, spec: { template } }).spec
        .template,
    ),
  );
  const show = (value: string | undefined): string => (value === undefined ? '(none)' : clip(redact(value), 160));
  return [...changedFields(before, after).keys()]
    .sort((a, b) => Number(b.startsWith('spec.')) - Number(a.startsWith('spec.')))
    .map((path) => `${path.replace(/^spec\.|\.value$/g, '')} ${show(old?.get(path))} → ${show(fresh?.get(path))}`);
}

export function rolloutOf(workload: KubeObject, state: ClusterState): Rollout | undefined {
  const [current, previous] = revisionsOf(workload, state);
  if (!current || !previous) return undefined;
  return {
    revision: current.number,
    previousRevision: previous.number,
    at: current.returnedTo || current.createdAt === undefined ? undefined : new Date(current.createdAt).toISOString(),
    isRollback: current.returnedTo,
    changes: describeChanges(previous.template, current.template),
  };
}

/** What the last rollout of a Deployment, StatefulSet or DaemonSet changed; undefined if it has had only one. */
export function lastRollout(snapshot: Snapshot, workload: KubeObject): Rollout | undefined {
  return rolloutOf(workload, new ClusterState(snapshot, Date.now()));
}
