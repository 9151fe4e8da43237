import { groupBy, listSome, type Node, type Pod } from '../../../detect/objects.ts';
import type { ClusterState } from '../../../detect/state.ts';
import { plural } from '../../../domain/text.ts';
import type { Gaps } from '../report.ts';

const MAX_MINORS_BEHIND = 3;

function minorOf(version: string | undefined): number[] {
  const minor = /(?:^|:)v?1\.(\d+)\./.exec(version ?? '')?.[1];
  return minor ? [Number(minor)] : [];
}

/** Kubelets against the API server where its pod is visible, or else against the newest kubelet. */
export function versionSkew(nodes: readonly Node[], state: ClusterState, gaps: Gaps): string[] {
  const servers = state.snapshot
    .list<Pod>('Pod', 'kube-system')
    .filter(({ metadata }) => metadata.labels?.component === 'kube-apiserver')
    .flatMap(({ spec }) => minorOf(spec?.containers[0]?.image));
  if (servers.length === 0)
    gaps.note("The API server's version", 'it runs in no visible pod, so kubelets are compared with each other');
  const byVersion = [...groupBy(nodes, ({ status }) => status?.nodeInfo?.kubeletVersion || 'unknown')];
  const newest = Math.max(...(servers.length > 0 ? servers : byVersion.flatMap(([version]) => minorOf(version))));
  const reference = servers.length > 0 ? 'the API server' : 'the newest kubelet';
  return byVersion
    .map(([version, alike]) => ({ version, alike, minor: minorOf(version)[0] ?? newest }))
    .sort((a, b) => a.minor - b.minor)
    .map(({ version, alike, minor }) => {
      const behind = newest - minor;
      const verdicts = [
        behind > 0 && `${plural(behind, 'minor version')} behind ${reference}`,
        behind > MAX_MINORS_BEHIND && `past the supported ${MAX_MINORS_BEHIND}`,
        servers.some((server) => minor > server) && 'newer than an API server, which is not supported',
      ].filter(Boolean);
      const names = listSome(
        alike.map(({ metadata }) => metadata.name),
        3,
      );
      return [`Kubelet ${version} on ${names}`, ...verdicts].join(', ');
    });
}
