import { readdirSync, readFileSync } from 'node:fs';
import type { Agent } from '../domain/agent.ts';
import { packagePath } from '../domain/package-path.ts';
import { parseAgents } from './resource.ts';

let loaded: Agent[] | undefined;

/** The agents that ship in manifests/agents. Each can be run as it is, until a saved agent takes its name. */
export function templates(): Agent[] {
  loaded ??= readdirSync(packagePath('manifests', 'agents'))
    .sort()
    .flatMap((file) => parseAgents(readFileSync(packagePath('manifests', 'agents', file), 'utf8')))
    .map(({ name = '', spec }) => ({ name, spec, version: 0, automatic: {} }));
  return loaded;
}
