import { createHash } from 'node:crypto';
import { Refusal } from '../../../domain/errors.ts';
import { redact } from '../../../domain/redact.ts';
import { clip, plural } from '../../../domain/text.ts';
import type { Previewed, ToolContext } from '../../contract.ts';
import { deletionStakes } from './casualties.ts';
import { editStakes, type Stakes } from './danger.ts';
import { dryRun, fieldsTakenOver } from './dry-run.ts';
import { diffFields, type FieldChange, field } from './fields.ts';
import { maskStates } from './mask.ts';
import { briefCreation, briefEdit, hunksOf, unifiedDiff } from './render.ts';
import { type Basis, builtInKind, type ChangeRequest, describeAddress } from './request.ts';
import { warningsFor } from './warnings.ts';

const MAX_CASUALTIES = 40;
const MAX_NOTE_LENGTH = 600;

export async function preview(request: ChangeRequest, { cluster }: ToolContext): Promise<Previewed<Basis>> {
  const { address } = request;
  const name = describeAddress(address);
  const run = await dryRun(cluster, request);
  const { live, warnings: serverWarnings, ...basis } = run;
  const { before, after } = basis;
  const changes = diffFields(before, after);
  if (changes.length === 0) throw new Refusal('invalid', `This would change nothing: ${name} is already as asked.`);

  const [stakes, warnings] = await Promise.all([
    live && !after
      ? deletionStakes(cluster, address, live)
      : fieldsTakenOver(cluster, request, basis).then((taken) => editStakes(request, run, taken)),
    warningsFor(cluster, address, run),
  ]);
  const [shownBefore, shownAfter] = maskStates(before, after);
  const brief = (): string[] => {
    if (request.verb === 'create') return briefCreation(maskStates(undefined, request.body)[1]);
    return request.verb === 'delete' ? [`- ${name}`] : briefEdit(shownBefore, shownAfter);
  };
  const note = (text: string): string => clip(redact(text), MAX_NOTE_LENGTH);
  const unlisted = stakes.casualties.length - MAX_CASUALTIES;
  return {
    basis,
    fingerprint: fingerprintOf(`${cluster.name} ${name}`, basis, changes, stakes),
    preview: {
      title: request.title,
      target: { cluster: cluster.name, kind: address.type.kind, namespace: address.namespace, name: address.name },
      changes: brief(),
      diff: unifiedDiff(name, shownBefore, shownAfter),
      warnings: [...new Set([...serverWarnings, ...warnings])].map(note),
      danger: stakes.danger,
      casualties: [
        ...stakes.casualties.slice(0, MAX_CASUALTIES).map(note),
        ...(unlisted > 0 ? [`… and ${plural(unlisted, 'more line')}`] : []),
      ],
      privileged: isPrivileged(request, basis),
    },
  };
}

function fingerprintOf(target: string, { uid, before, after }: Basis, changes: FieldChange[], stakes: Stakes): string {
  const paths = changes.map(({ path }) => path);
  // Line numbers are left out: an edit elsewhere in the object moves them, and leaves the diff true.
  const shownLines = hunksOf(before, after).map(({ lines }) => lines);
  // Any edit to a pod template rolls out all of it, so someone else's release in between is another change.
  const rollsOut = paths.some(([first, second]) => first === 'spec' && second === 'template');
  const template = rollsOut ? field(after, 'spec.template') : null;
  const identity = [target, uid, paths, shownLines, template, stakes.danger, stakes.identity];
  return createHash('sha256').update(JSON.stringify(identity)).digest('hex');
}

function isPrivileged({ address }: ChangeRequest, { before, after }: Basis): boolean {
  const isToken =
    builtInKind(address) === 'Secret' && field(after ?? before, 'type') === 'kubernetes.io/service-account-token';
  return isToken || !address.type.namespaced || address.type.apiVersion.startsWith('rbac.authorization.k8s.io/');
}
