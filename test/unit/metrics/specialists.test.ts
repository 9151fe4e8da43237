import { describe, expect, it } from 'vitest';
import { snapshotOf } from '../../../src/cluster/snapshot.ts';
import { WHOLE_CLUSTER } from '../../../src/domain/reach.ts';
import { summarise } from '../../../src/tools/kubernetes/read/summary.ts';
import { reserved } from '../../../src/tools/metrics/resources.ts';
import { versionSkew } from '../../../src/tools/specialists/nodes/skew.ts';
import { auditSecurity } from '../../../src/tools/specialists/security/audit.ts';
import { object, podSpec } from '../detect/objects.ts';

const web = object('Deployment', 'web', { spec: { template: { spec: podSpec() } } });

function audit(input, objects, list = ({ kind }) => objects.filter((each) => each.kind === kind)) {
  const cluster = {
    name: 'prod',
    reach: WHOLE_CLUSTER,
    snapshot: async () => snapshotOf('prod', [object('Namespace', 'shop'), web, ...objects]),
    resolveType: async (kind) => ({ kind, plural: kind }),
    list,
  };
  return auditSecurity.run(input, { cluster, question: '' });
}

describe('the Security Auditor', () => {
  it.each([
    ['Group', 'system:serviceaccounts:shop'],
    ['User', 'system:serviceaccount:shop:default'],
  ])('finds service accounts that are bound as the %s %s', async (kind, name) => {
    const binding = object('ClusterRoleBinding', 'all', {
      metadata: { namespace: undefined },
      roleRef: { kind: 'ClusterRole', name: 'cluster-admin' },
      subjects: [{ kind, name }],
    });
    for (const input of [{ namespace: 'shop' }, { name: 'shop/web' }]) {
      expect(await audit(input, [binding])).toMatch(/can do anything cluster-wide.*Used by Deployment shop\/web/);
    }
  });

  it("takes a cloud load balancer's certificate for TLS", async () => {
    const spec = { rules: [{ host: 'shop.example.com' }] };
    const annotations = { 'alb.ingress.kubernetes.io/certificate-arn': 'arn:aws:acm:x' };
    const ingresses = [
      object('Ingress', 'bare', { spec }),
      object('Ingress', 'alb', { spec, metadata: { annotations } }),
    ];
    expect((await audit({}, ingresses)).match(/\S+(?= declares no TLS)/g)).toEqual(['shop/bare']);
  });

  it('says in its title when a count of zero comes from a failed read', async () => {
    const failing = () => {
      throw new Error('timed out');
    };
    expect(await audit({}, [], failing)).toMatch(/^.*0 over-broad bindings found \(incomplete/);
    expect(await audit({}, [])).not.toContain('incomplete');
  });
});

it("sets kubelets of one version against a managed control plane's", () => {
  const node = object('Node', 'a', { status: { nodeInfo: { kubeletVersion: 'v1.29.3-eks-ae9a62a' } } });
  expect(versionSkew([node], 'v1.33.1-eks-3025e55')[0]).toMatch(/4 minor versions behind.*past the supported 3/);
  expect(versionSkew([node], 'v1.28.9-gke.1000')[0]).toContain('newer than');
  expect(versionSkew([node], undefined)).toEqual(['Kubelet v1.29.3-eks-ae9a62a on a']);
});

it('reserves for an init container together with the sidecars before it', () => {
  const asking = (cpu, restartPolicy?) => ({ resources: { requests: { cpu } }, restartPolicy });
  const spec = {
    containers: [asking('1')],
    initContainers: [asking('1', 'Always'), asking('4'), asking('1', 'Always')],
  };
  expect(reserved(spec, 'cpu')).toBe(5);
});

it.each([
  { phase: 'Ready', health: 'red' },
  { state: 'failed' },
  { conditions: [{ type: 'Unhealthy', status: 'True' }] },
])('lists a custom resource with status %j as unhealthy', (status) =>
  expect(summarise(object('Certificate', 'a', { status })).problem).toBeTruthy(),
);
