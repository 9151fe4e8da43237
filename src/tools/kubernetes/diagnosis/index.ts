import { z } from 'zod';
import { Refusal } from '../../../domain/errors.ts';
import type { ReadTool } from '../../contract.ts';
import { namespaceOf, tidy } from '../read/lookup.ts';
import { gatherEvidence, MAX_BODY_BYTES, namespaceProblem } from './evidence.ts';
import { examine } from './examine.ts';
import { overview, uncheckedLines } from './overview.ts';

const clusterHealth: ReadTool<{ namespace?: string }> = {
  name: 'cluster_health',
  description: 'List everything that is broken.',
  access: 'read',
  permission: 'list and watch on workloads, pods, events and the other kinds that the detectors read',
  input: z.object({ namespace: z.string().optional() }),
  async run(input, { cluster }): Promise<string> {
    const { state, diagnoses } = await examine(cluster);
    const namespace = namespaceOf(input.namespace);
    const problem = namespace && namespaceProblem(namespace, cluster, state);
    if (problem) throw new Refusal('invalid', problem);
    const namespaces = namespace ? [namespace] : [];
    return [overview(state, diagnoses, namespaces, MAX_BODY_BYTES), ...uncheckedLines(state, namespaces)].join('\n\n');
  },
};

const diagnoseObject: ReadTool<{ name: string; namespace?: string }> = {
  name: 'diagnose',
  description: "An object's state, faults, last rollout, events and failing log. name may be kind/name.",
  access: 'read',
  permission: 'the same as cluster_health, and get on pods/log',
  input: z.object({ name: z.string(), namespace: z.string().optional() }),
  async run(input, { cluster }): Promise<string> {
    const name = input.name.includes('/') ? input.name : `"${tidy(input.name)}"`;
    const namespace = namespaceOf(input.namespace);
    return (await gatherEvidence(cluster, namespace ? `${name}, namespace=${namespace}` : name)).text;
  },
};

export const diagnosisTools: ReadTool[] = [clusterHealth, diagnoseObject];
