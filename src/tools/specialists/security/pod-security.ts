import { type Container, containersOf, type PodSpec, podSpecOf, templateOf } from '../../../detect/objects.ts';
import type { KubeObject } from '../../../domain/kube.ts';

type Context = NonNullable<Container['securityContext']>;

interface PodView {
  spec: PodSpec;
  containers: Container[];
  /** The pod's own security context, and each container's. */
  contexts: Context[];
  annotations: Record<string, string>;
}

export interface Control {
  level: 'baseline' | 'restricted';
  /** As the Pod Security Standards name it. */
  name: string;
  fix: string;
  isBroken(pod: PodView): boolean;
}

const words = (text: string): string[] => text.split(/\s+/);

const DEFAULT_CAPABILITIES = words(
  'AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID SYS_CHROOT',
);
const SAFE_SYSCTLS = words(`kernel.shm_rmid_forced net.ipv4.ip_local_port_range net.ipv4.ip_unprivileged_port_start
  net.ipv4.tcp_syncookies net.ipv4.ping_group_range net.ipv4.ip_local_reserved_ports net.ipv4.tcp_keepalive_time
  net.ipv4.tcp_fin_timeout net.ipv4.tcp_keepalive_intvl net.ipv4.tcp_keepalive_probes net.ipv4.tcp_rmem net.ipv4.tcp_wmem`);
const SELINUX_TYPES = words('container_t container_init_t container_kvm_t container_engine_t');
const SAFE_VOLUMES = words('configMap csi downwardAPI emptyDir ephemeral image persistentVolumeClaim projected secret');
const APPARMOR_ANNOTATION = 'container.apparmor.security.beta.kubernetes.io/';

function anyContainer(test: (context: Context, pod: PodSpec) => unknown): Control['isBroken'] {
  return ({ containers, spec }) => containers.some(({ securityContext = {} }) => test(securityContext, spec));
}

function onLinux(isBroken: Control['isBroken']): Control['isBroken'] {
  return (pod) => pod.spec.os?.name !== 'windows' && isBroken(pod);
}

function probesAnotherHost({ livenessProbe, readinessProbe, startupProbe, lifecycle }: Container): boolean {
  return [livenessProbe, readinessProbe, startupProbe, lifecycle?.postStart, lifecycle?.preStop].some(
    (action) => action?.httpGet?.host || action?.tcpSocket?.host,
  );
}

function controls(level: Control['level'], rows: [string, string, Control['isBroken']][]): Control[] {
  return rows.map(([name, fix, isBroken]) => ({ level, name, fix, isBroken }));
}

/** The gravest first. */
export const CONTROLS: Control[] = [
  ...controls('baseline', [
    ['Privileged Containers', 'remove privileged', anyContainer(({ privileged }) => privileged)],
    [
      'HostProcess',
      'remove hostProcess',
      ({ contexts }): boolean => contexts.some((each) => each.windowsOptions?.hostProcess),
    ],
    [
      'Host Namespaces',
      'remove hostNetwork, hostPID and hostIPC',
      ({ spec }): boolean => !!(spec.hostNetwork || spec.hostPID || spec.hostIPC),
    ],
    [
      'HostPath Volumes',
      'use a claim or emptyDir',
      ({ spec }): boolean => !!spec.volumes?.some(({ hostPath }) => hostPath),
    ],
    [
      'Capabilities',
      'add none beyond the default set',
      anyContainer(({ capabilities }) => capabilities?.add?.some((name) => !DEFAULT_CAPABILITIES.includes(name))),
    ],
    [
      'Host Ports',
      'use a Service',
      ({ containers }): boolean => containers.some(({ ports }) => ports?.some(({ hostPort }) => hostPort)),
    ],
    [
      'Host Probes',
      'remove host from probes and hooks',
      ({ containers }): boolean => containers.some(probesAnotherHost),
    ],
    [
      'AppArmor',
      'use RuntimeDefault',
      ({ contexts, annotations }): boolean =>
        contexts.some(({ appArmorProfile }) => appArmorProfile?.type === 'Unconfined') ||
        Object.entries(annotations).some(
          ([key, value]) => key.startsWith(APPARMOR_ANNOTATION) && value === 'unconfined',
        ),
    ],
    [
      'SELinux',
      'set no user, role or custom type',
      ({ contexts }): boolean =>
        contexts.some(
          ({ seLinuxOptions: { user, role, type } = {} }) => user || role || (type && !SELINUX_TYPES.includes(type)),
        ),
    ],
    ['/proc Mount Type', 'remove procMount', anyContainer(({ procMount }) => procMount === 'Unmasked')],
    [
      'Seccomp',
      'replace Unconfined with RuntimeDefault',
      ({ contexts }): boolean => contexts.some((each) => each.seccompProfile?.type === 'Unconfined'),
    ],
    [
      'Sysctls',
      'keep to the safe set',
      ({ spec }): boolean => !!spec.securityContext?.sysctls?.some(({ name }) => !SAFE_SYSCTLS.includes(name)),
    ],
  ]),
  ...controls('restricted', [
    [
      'Running as Non-root user',
      'set runAsUser above 0',
      ({ contexts }): boolean => contexts.some(({ runAsUser }) => runAsUser === 0),
    ],
    [
      'Running as Non-root',
      'set runAsNonRoot: true',
      anyContainer(
        ({ runAsNonRoot }, { securityContext: pod }) =>
          pod?.runAsNonRoot === false || !(runAsNonRoot ?? pod?.runAsNonRoot),
      ),
    ],
    [
      'Privilege Escalation',
      'set allowPrivilegeEscalation: false',
      onLinux(anyContainer(({ allowPrivilegeEscalation }) => allowPrivilegeEscalation !== false)),
    ],
    [
      'Capabilities',
      'drop ALL, and add at most NET_BIND_SERVICE',
      onLinux(
        anyContainer(
          ({ capabilities: { drop, add } = {} }) =>
            !drop?.includes('ALL') || add?.some((name) => name !== 'NET_BIND_SERVICE'),
        ),
      ),
    ],
    [
      'Seccomp',
      'set seccompProfile to RuntimeDefault',
      onLinux(
        anyContainer(
          ({ seccompProfile }, pod) =>
            !['RuntimeDefault', 'Localhost'].includes(
              (seccompProfile ?? pod.securityContext?.seccompProfile)?.type ?? '',
            ),
        ),
      ),
    ],
    [
      'Volume Types',
      'use claims, CSI or projected volumes',
      ({ spec }): boolean => !!spec.volumes?.some((volume) => !SAFE_VOLUMES.some((type) => type in volume)),
    ],
  ]),
];

/** The controls that a workload's pod template, or a pod, breaks. */
export function brokenControls(workload: KubeObject): Control[] {
  const spec = podSpecOf(workload);
  if (!spec) return [];
  const containers = [...containersOf(spec), ...(spec.ephemeralContainers ?? [])];
  const contexts = [spec, ...containers].map(({ securityContext }): Context => securityContext ?? {});
  const annotations = (templateOf(workload) ?? workload).metadata?.annotations ?? {};
  return CONTROLS.filter(({ isBroken }) => isBroken({ spec, containers, contexts, annotations }));
}
