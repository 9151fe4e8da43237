import type { V1LabelSelector } from '@kubernetes/client-node';
import { matchesSelector } from '../cluster/selector.ts';
import type { KubeObject } from '../domain/kube.ts';
import { addTo, groupBy, type Labels } from './objects.ts';

const NO_LABELS: Labels = {};

/** Answers a selector from its rarest label, so that many selectors over many objects stay linear. */
export class LabelIndex<T extends KubeObject> {
  private readonly byLabel = new Map<string, Labels[]>();
  private readonly byLabels: Map<Labels, T[]>;

  constructor(
    readonly all: readonly T[],
    labelsOf: (object: T) => Labels | undefined,
  ) {
    // Replicas share one labels object, which is then indexed and matched once.
    this.byLabels = groupBy(all, (object) => labelsOf(object) ?? NO_LABELS);
    for (const labels of this.byLabels.keys()) {
      for (const [key, value] of Object.entries(labels)) addTo(this.byLabel, `${key}=${value}`, labels);
    }
  }

  select(selector: V1LabelSelector): T[] {
    const [rarest] = Object.entries(selector.matchLabels ?? {})
      .map(([key, value]) => this.byLabel.get(`${key}=${value}`) ?? [])
      .sort((a, b) => a.length - b.length);
    return (rarest ?? [...this.byLabels.keys()])
      .filter((labels) => matchesSelector(selector, labels))
      .flatMap((labels) => this.byLabels.get(labels) ?? []);
  }
}
