import type { V1LabelSelector } from '@kubernetes/client-node';
import { matchesSelector } from '../cluster/selector.ts';
import type { KubeObject } from '../domain/kube.ts';
import { addTo, type Labels } from './objects.ts';

/** Answers a selector from its rarest label, so that many selectors over many objects stay linear. */
export class LabelIndex<T extends KubeObject> {
  private readonly byLabel = new Map<string, T[]>();

  constructor(
    readonly all: readonly T[],
    private readonly labelsOf: (object: T) => Labels | undefined,
  ) {
    for (const object of all) {
      for (const [key, value] of Object.entries(labelsOf(object) ?? {})) addTo(this.byLabel, `${key}=${value}`, object);
    }
  }

  select(selector: V1LabelSelector): T[] {
    const candidates = Object.entries(selector.matchLabels ?? {})
      .map(([key, value]): readonly T[] => this.byLabel.get(`${key}=${value}`) ?? [])
      .reduce((fewest, objects) => (objects.length < fewest.length ? objects : fewest), this.all);
    return candidates.filter((object) => matchesSelector(selector, this.labelsOf(object) ?? {}));
  }
}
