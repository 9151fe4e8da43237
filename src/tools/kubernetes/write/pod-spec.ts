import type { V1PodSpec } from '@kubernetes/client-node';
import type { KubeObject, Wire } from '../../../domain/kube.ts';
import { field } from './fields.ts';

export type PodSpec = Wire<V1PodSpec>;

export function podSpecOf(object: KubeObject): PodSpec | undefined {
  return ['spec.template.spec', 'spec.jobTemplate.spec.template.spec', 'spec']
    .map((dotted) => field<PodSpec>(object, dotted))
    .find((spec) => Array.isArray(spec?.containers));
}

export function containerNames(object: KubeObject): string[] {
  const spec = podSpecOf(object);
  return [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])].map(({ name }) => name);
}
