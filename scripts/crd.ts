import { writeFile } from 'node:fs/promises';
import { agentCrd } from '../src/agents/crd.ts';

await writeFile('manifests/chart/crds/agents.yaml', agentCrd());
