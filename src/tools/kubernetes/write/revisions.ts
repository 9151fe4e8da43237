import type { V1LabelSelector } from '@kubernetes/client-node';
import type { ClusterView } from '../../../cluster/contract.ts';
import { formatSelector } from '../../../cluster/selector.ts';
import type { KubeObject } from '../../../domain/kube.ts';
import { applyChanges, field } from './fields.ts';
import { listAll } from './request.ts';

export interface Revision {
  number: number;
  /** The pod template as the workload held it. */
  template: unknown;
  /** The ReplicaSet or ControllerRevision. */
  record: KubeObject;
}

/** The objects of a kind that match a workload's selector. */
export function listSelected<T extends KubeObject>(
  cluster: ClusterView,
  kind: string,
  workload: KubeObject,
): Promise<T[]> {
  const labelSelector = formatSelector(field<V1LabelSelector>(workload, 'spec.selector') ?? {});
  return listAll<T>(cluster, kind, { namespace: workload.metadata.namespace, labelSelector });
}

export function isOwnedBy({ metadata }: KubeObject, owner: KubeObject): boolean {
  return !!metadata.ownerReferences?.some(({ uid }) => uid === owner.metadata.uid);
}

/** The kept revisions of a Deployment, StatefulSet or DaemonSet, newest first. */
export async function revisionsOf(cluster: ClusterView, workload: KubeObject): Promise<Revision[]> {
  const isDeployment = workload.kind === 'Deployment';
  const records = await listSelected(cluster, isDeployment ? 'ReplicaSet' : 'ControllerRevision', workload);
  return records
    .filter((record) => isOwnedBy(record, workload))
    .map((record) => ({
      record,
      number: Number(
        field(record, 'revision') ?? record.metadata.annotations?.['deployment.kubernetes.io/revision'] ?? 0,
      ),
      template: isDeployment
        ? applyChanges(field(record, 'spec.template'), [{ path: ['metadata', 'labels', 'pod-template-hash'] }])
        : applyChanges(field(record, 'data.spec.template'), [{ path: ['$patch'] }]),
    }))
    .sort((a, b) => b.number - a.number);
}
