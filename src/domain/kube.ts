import type { V1ObjectMeta } from '@kubernetes/client-node';

/** One of the client library's model types as the API server really sends it: plain JSON, times as strings. */
export type Wire<T> = T extends Date
  ? string
  : T extends (infer Item)[]
    ? Wire<Item>[]
    : T extends object
      ? { [Key in keyof T as Key extends `_${infer Name}` ? Name : Key]: Wire<T[Key]> }
      : T;

export type Metadata = Wire<V1ObjectMeta> & { name: string };

export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: Metadata;
  spec?: unknown;
  status?: unknown;
}

/** A known kind, such as `Typed<V1Pod>`. */
export type Typed<Model> = Omit<Wire<Model>, 'apiVersion' | 'kind' | 'metadata'> &
  Pick<KubeObject, 'apiVersion' | 'kind' | 'metadata'>;

export interface ObjectRef {
  cluster: string;
  kind: string;
  /** Absent for cluster-scoped objects. */
  namespace?: string;
  name: string;
}

/** `Deployment shop/checkout` */
export function describeRef({ kind, namespace, name }: Omit<ObjectRef, 'cluster'>): string {
  return `${kind} ${namespace ? `${namespace}/` : ''}${name}`;
}

export function refKey({ cluster, kind, namespace, name }: ObjectRef): string {
  return JSON.stringify([cluster, kind, namespace ?? '', name]);
}

export function refOf(cluster: string, { kind, metadata }: KubeObject): ObjectRef {
  return { cluster, kind, namespace: metadata.namespace, name: metadata.name };
}
