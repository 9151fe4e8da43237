import type { ResourceType } from './contract.ts';

function builtIn(apiVersion: string, namespaced: boolean, kinds: string[]): ResourceType[] {
  return kinds.map((kind) => {
    const plural = `${kind.toLowerCase().replace(/y$/, 'ie').replace(/s$/, 'se')}s`;
    return { apiVersion, kind, plural, namespaced, builtIn: true, subresources: [] };
  });
}

/** The built-in kinds of a snapshot. Their addresses are stable, so reading them need not wait for discovery. */
export const SNAPSHOT_TYPES: ResourceType[] = [
  ...builtIn('v1', true, ['Pod', 'Event', 'Service', 'ConfigMap', 'ServiceAccount', 'PersistentVolumeClaim']),
  ...builtIn('apps/v1', true, ['ReplicaSet', 'Deployment', 'StatefulSet', 'DaemonSet', 'ControllerRevision']),
  ...builtIn('v1', true, ['ResourceQuota', 'LimitRange']),
  ...builtIn('v1', false, ['Node', 'Namespace', 'PersistentVolume']),
  ...builtIn('batch/v1', true, ['Job', 'CronJob']),
  ...builtIn('discovery.k8s.io/v1', true, ['EndpointSlice']),
  ...builtIn('networking.k8s.io/v1', true, ['Ingress', 'NetworkPolicy']),
  ...builtIn('networking.k8s.io/v1', false, ['IngressClass']),
  ...builtIn('storage.k8s.io/v1', false, ['StorageClass']),
  ...builtIn('autoscaling/v2', true, ['HorizontalPodAutoscaler']),
  ...builtIn('policy/v1', true, ['PodDisruptionBudget']),
  ...builtIn('admissionregistration.k8s.io/v1', false, [
    'ValidatingWebhookConfiguration',
    'MutatingWebhookConfiguration',
  ]),
];

/** The groups that the API server itself serves. Others, `gateway.networking.k8s.io` among them, are add-ons. */
const BUILT_IN_GROUP =
  /^(?:|apps|batch|autoscaling|policy|(?:admissionregistration|apiextensions|apiregistration|authentication|authorization|certificates|coordination|discovery|events|flowcontrol\.apiserver|internal\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage|storagemigration)\.k8s\.io)$/;

export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));
}

export function isBuiltIn(apiVersion: string): boolean {
  return BUILT_IN_GROUP.test(groupOf(apiVersion));
}

/** A snapshot's name for a kind: `Pod`, or `Certificate.cert-manager.io`. */
export function snapshotKind({ apiVersion, kind }: { apiVersion: string; kind: string }): string {
  return isBuiltIn(apiVersion) ? kind : `${kind}.${groupOf(apiVersion)}`;
}
