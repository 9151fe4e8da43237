import type { V1PersistentVolume } from '@kubernetes/client-node';
import {
  type Claim,
  condition,
  containersOf,
  controllerOf,
  isLive,
  type Node,
  type Pod,
} from '../../../detect/objects.ts';
import { claimsOf, meetsAffinity, wantsNode } from '../../../detect/pods/scheduling.ts';
import type { ClusterState } from '../../../detect/state.ts';
import type { Typed } from '../../../domain/kube.ts';
import { allocatable, reserved, sum } from '../../metrics/resources.ts';

export interface Stranded {
  pod: Pod;
  why: string;
}

export function isSchedulable(node: Node): boolean {
  return !node.spec?.unschedulable && !!condition(node, 'Ready', 'True');
}

/** DaemonSet and static pods belong to their node, and are not moved. */
export function movablePods(node: Node, state: ClusterState): Pod[] {
  return state
    .podsOn(node.metadata.name)
    .filter((pod) => isLive(pod) && !['DaemonSet', 'Node'].includes(controllerOf(pod)?.kind ?? ''));
}

function tolerates({ spec }: Pod, node: Node): boolean {
  return (node.spec?.taints ?? []).every(
    (taint) =>
      taint.effect === 'PreferNoSchedule' ||
      spec?.tolerations?.some(
        ({ key, operator, value = '', effect }) =>
          (!effect || effect === taint.effect) &&
          (!key || key === taint.key) &&
          (operator === 'Exists' || value === (taint.value ?? '')),
      ),
  );
}

/** By taints, node selector, node affinity, and where its volumes can attach. */
function allowedNodes(pod: Pod, nodes: Node[], state: ClusterState): Node[] {
  const volumes = claimsOf(pod).map((claim) => {
    const name = state.get<Claim>(claim)?.spec?.volumeName ?? '';
    return state.get<Typed<V1PersistentVolume>>({ kind: 'PersistentVolume', name })?.spec?.nodeAffinity?.required;
  });
  return nodes.filter(
    (node) =>
      tolerates(pod, node) && wantsNode(pod.spec, node) && volumes.every((required) => meetsAffinity(required, node)),
  );
}

/** Whether required anti-affinity keeps the pod off a node, given where all other pods are. */
function repelledFrom(
  pod: Pod,
  homeOf: (other: Pod) => Node | undefined,
  state: ClusterState,
): (node: Node) => boolean {
  const terms = pod.spec?.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
  const taken = terms.map(({ labelSelector, topologyKey }) => {
    const rivals = labelSelector ? state.livePods(pod.metadata.namespace).select(labelSelector) : [];
    return {
      topologyKey,
      domains: new Set(rivals.flatMap((rival) => homeOf(rival)?.metadata.labels?.[topologyKey] ?? [])),
    };
  });
  return ({ metadata }) => taken.some(({ topologyKey, domains }) => domains.has(metadata.labels?.[topologyKey] ?? ''));
}

/** Places a lost node's pods on the others, largest first, and gives those that fit nowhere. */
export function strandedWithout(lost: Node, state: ClusterState): Stranded[] {
  const others = state.snapshot.list<Node>('Node').filter((node) => node !== lost && isSchedulable(node));
  const demand = (pod: Pod, resource: string): number => (resource === 'pods' ? 1 : reserved(pod.spec, resource));
  const room = new Map<string, number>();
  const keyOf = (node: Node, resource: string): string => `${node.metadata.name} ${resource}`;
  const free = (node: Node, resource: string): number => {
    const left =
      room.get(keyOf(node, resource)) ??
      allocatable(node, resource) -
        sum(state.podsOn(node.metadata.name).filter(isLive), (pod) => demand(pod, resource));
    room.set(keyOf(node, resource), left);
    return left;
  };
  const moved = new Map<Pod, Node>();
  const homeOf = (pod: Pod): Node | undefined => {
    const node = moved.get(pod) ?? state.get<Node>({ kind: 'Node', name: pod.spec?.nodeName ?? '' });
    return node === lost ? undefined : node;
  };
  const share = (pod: Pod): number =>
    sum(['cpu', 'memory'], (each) => demand(pod, each) / (allocatable(lost, each) || 1));

  return movablePods(lost, state)
    .sort((a, b) => share(b) - share(a))
    .flatMap((pod): Stranded[] => {
      if (!controllerOf(pod)) return [{ pod, why: 'no controller would recreate it' }];
      const allowed = allowedNodes(pod, others, state);
      if (allowed.length === 0)
        return [{ pod, why: 'no other ready node matches its selectors, tolerations and volumes' }];
      const isRepelled = repelledFrom(pod, homeOf, state);
      const apart = allowed.filter((node) => !isRepelled(node));
      if (apart.length === 0) return [{ pod, why: 'anti-affinity keeps it off the other nodes' }];
      const asked = containersOf(pod.spec).flatMap(({ resources }) => Object.keys(resources?.requests ?? {}));
      const needs = [...new Set(['pods', ...asked])];
      const has = (node: Node, resource: string): boolean => free(node, resource) + 1e-9 >= demand(pod, resource);
      const target = apart.find((node) => needs.every((resource) => has(node, resource)));
      if (!target) {
        const short = needs.filter((resource) => apart.some((node) => !has(node, resource)));
        return [{ pod, why: `the nodes it may use lack free ${short.join(' or ')}` }];
      }
      for (const resource of needs) room.set(keyOf(target, resource), free(target, resource) - demand(pod, resource));
      moved.set(pod, target);
      return [];
    });
}
