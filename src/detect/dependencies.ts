import type { V1ConfigMap } from '@kubernetes/client-node';
import type { KubeObject, Typed } from '../domain/kube.ts';
import { type Container, containersOf, podSpecOf, type Service } from './objects.ts';
import type { ClusterState } from './state.ts';

const ADDRESS_SETTING = /(HOST|HOSTNAME|ADDR|ADDRESS|URL|ENDPOINT|SERVER|SERVICE|UPSTREAM|BACKEND|BROKER)$/i;
/** After a scheme or credentials, or before a port. */
const HOST_IN_TEXT = /(?:\/\/|@)([a-z][a-z0-9.-]{0,252})|(?<![\w./-])([a-z][a-z0-9.-]{0,252}):\d{2,5}\b/g;
const MAX_SETTING_LENGTH = 2000;

type Setting = { name: string; value?: string };

/** A container's environment, as far as its spec and ConfigMaps give it. */
function settingsOf(
  { env = [], envFrom = [] }: Container,
  namespace: string | undefined,
  state: ClusterState,
): Setting[] {
  const dataOf = (name = ''): Record<string, string> =>
    state.get<Typed<V1ConfigMap>>({ kind: 'ConfigMap', namespace, name })?.data ?? {};
  return [
    ...envFrom.flatMap(({ configMapRef }) =>
      Object.entries(dataOf(configMapRef?.name)).map(([name, value]) => ({ name, value })),
    ),
    ...env.map(({ name, value, valueFrom: { configMapKeyRef: from } = {} }) => ({
      name,
      value: from ? dataOf(from.name)[from.key] : value,
    })),
  ];
}

/** The host names in the environment and command lines of a workload or pod. */
export function addressesIn(object: KubeObject, state: ClusterState): string[] {
  const hosts = containersOf(podSpecOf(object)).flatMap((container) => {
    const { command = [], args = [] } = container;
    const env = settingsOf(container, object.metadata.namespace, state);
    const bare = env.flatMap(({ name, value = '' }) =>
      ADDRESS_SETTING.test(name) && /^[a-z][a-z0-9.-]*$/.test(value) ? value : [],
    );
    const text = [...env.map(({ value = '' }) => value), ...command, ...args]
      .map((value) => value.slice(0, MAX_SETTING_LENGTH))
      .join(' ');
    return [...bare, ...Array.from(text.matchAll(HOST_IN_TEXT), (match) => match[1] ?? match[2] ?? '')];
  });
  return [...new Set(hosts)].filter((host) => host !== 'localhost');
}

/** The Services that a workload's or pod's own settings name. */
export function servicesCalledBy(object: KubeObject, state: ClusterState): Service[] {
  const services = addressesIn(object, state).flatMap((host) => {
    const [name = '', namespace = object.metadata.namespace, zone = 'svc'] = host.split('.');
    return (zone === 'svc' && state.get<Service>({ kind: 'Service', namespace, name })) || [];
  });
  return [...new Set(services)];
}
