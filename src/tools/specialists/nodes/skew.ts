import { groupBy, listSome, type Node } from '../../../detect/objects.ts';
import { plural } from '../../../domain/text.ts';

const MAX_MINORS_BEHIND = 3;

function minorOf(version: string | undefined): number {
  return Number(/^v?1\.(\d+)\./.exec(version ?? '')?.[1]);
}

/** Kubelets by version, the oldest first, against the API server's where that is known. */
export function versionSkew(nodes: readonly Node[], server: string | undefined): string[] {
  return [...groupBy(nodes, ({ status }) => status?.nodeInfo?.kubeletVersion || 'unknown')]
    .sort(([a], [b]) => (minorOf(a) || 0) - (minorOf(b) || 0))
    .map(([version, alike]) => {
      const behind = minorOf(server) - minorOf(version);
      const verdicts = [
        behind > 0 && `${plural(behind, 'minor version')} behind the API server's ${server}`,
        behind > MAX_MINORS_BEHIND && `past the supported ${MAX_MINORS_BEHIND}`,
        behind < 0 && `newer than the API server's ${server}, which is not supported`,
      ].filter(Boolean);
      const names = alike.map(({ metadata }) => metadata.name);
      return [`Kubelet ${version} on ${listSome(names, 3)}`, ...verdicts].join(', ');
    });
}
