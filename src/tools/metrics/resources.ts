import { parseQuantity } from '../../cluster/quantity.ts';
import type { Container, Node, PodSpec } from '../../detect/objects.ts';

export const RESOURCES = ['cpu', 'memory'] as const;
export type Resource = (typeof RESOURCES)[number];
/** Cores and bytes. */
export type Amounts = Record<Resource, number>;

export const UNIT_OF = { cpu: 'cores', memory: 'bytes' } as const;
export const NAME_OF = { cpu: 'CPU', memory: 'memory' } as const;

export function sum<T>(items: readonly T[], amountOf: (item: T) => number): number {
  return items.reduce((total, item) => total + amountOf(item), 0);
}

export function amountsOf(quantities: Record<string, string> | undefined): Amounts {
  return { cpu: parseQuantity(quantities?.cpu) ?? 0, memory: parseQuantity(quantities?.memory) ?? 0 };
}

export function total(all: Amounts[]): Amounts {
  return { cpu: sum(all, ({ cpu }) => cpu), memory: sum(all, ({ memory }) => memory) };
}

function isSidecar({ restartPolicy }: Container): boolean {
  return restartPolicy === 'Always';
}

/** Those that run for the pod's whole life, native sidecars included. */
export function lastingContainers(spec: PodSpec | undefined): Container[] {
  return [...(spec?.containers ?? []), ...(spec?.initContainers ?? []).filter(isSidecar)];
}

/** What the scheduler sets aside for a pod. */
export function reserved(spec: PodSpec | undefined, resource: string): number {
  const of = ({ resources }: Container): number => parseQuantity(resources?.requests?.[resource]) ?? 0;
  const inits = spec?.initContainers ?? [];
  // An init container runs beside the sidecars that were started before it.
  const starting = inits.map((init, index) => of(init) + sum(inits.slice(0, index).filter(isSidecar), of));
  const containers = Math.max(sum(lastingContainers(spec), of), ...starting);
  return (
    (parseQuantity(spec?.resources?.requests?.[resource]) ?? containers) +
    (parseQuantity(spec?.overhead?.[resource]) ?? 0)
  );
}

/** Infinite if any container has no limit. */
export function limitOf(spec: PodSpec | undefined, resource: Resource): number {
  return (
    parseQuantity(spec?.resources?.limits?.[resource]) ??
    sum(lastingContainers(spec), ({ resources }) => parseQuantity(resources?.limits?.[resource]) ?? Infinity)
  );
}

export function allocatable(node: Node, resource: string): number {
  return parseQuantity(node.status?.allocatable?.[resource]) ?? 0;
}
