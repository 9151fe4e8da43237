import { intersectNamespaces } from '../domain/reach.ts';
import type { Cluster, Clusters } from './contract.ts';

/**
 * For an install whose rights on the current cluster end at some namespaces. "Everything" then means those,
 * so they are watched from the start, and no answer lists the rest of the cluster as unchecked.
 */
export function confine(clusters: Clusters, namespaces: string[]): Clusters {
  if (namespaces.length === 0) return clusters;
  const whole = clusters.get(clusters.current);
  const confined: Cluster = {
    ...whole,
    view: (reach, signal) =>
      whole.view({ ...reach, namespaces: intersectNamespaces(reach.namespaces, namespaces) }, signal),
  };
  return { ...clusters, get: (name) => (name === clusters.current ? confined : clusters.get(name)) };
}
