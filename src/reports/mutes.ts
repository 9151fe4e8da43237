import { matchesSelector } from '../cluster/selector.ts';
import type { Settings } from '../domain/settings.ts';

export interface Mutable {
  cluster: string;
  namespace?: string;
  /** A finding's reason, or an alert's name. */
  reason: string;
  labels?: Record<string, string>;
}

export function isMuted(settings: Settings, { cluster, namespace, reason, labels }: Mutable): boolean {
  return [...settings.mute.values()].some(
    (mute) =>
      (!mute.cluster || mute.cluster === cluster) &&
      (!mute.namespace || mute.namespace === namespace) &&
      (!mute.reason || mute.reason.toLowerCase() === reason.toLowerCase()) &&
      (!mute.labelSelector || matchesSelector(mute.labelSelector, labels)),
  );
}
