import type { ClusterView } from '../../../cluster/contract.ts';
import type { Diagnosis } from '../../../detect/detect.ts';
import { addTo, listSome, ROLLING_KINDS } from '../../../detect/objects.ts';
import { keyOf, type Ref, refTo } from '../../../detect/problem.ts';
import type { ClusterState } from '../../../detect/state.ts';
import type { Finding } from '../../../domain/finding.ts';
import { describeRef, type KubeObject, type ObjectRef, refOf } from '../../../domain/kube.ts';
import { includesNamespace } from '../../../domain/reach.ts';
import { didYouMean } from '../../../domain/suggest.ts';
import { clip } from '../../../domain/text.ts';
import { describeQuirk } from './describe.ts';
import { type Examined, examine } from './examine.ts';
import { bullet, fitting, headline, sizeOf } from './markdown.ts';
import { inNamespaces, listFindings, overview, uncheckedLines } from './overview.ts';
import { withDependencies, withParts } from './relations.ts';
import { type Named, type Resolution, resolveQuestion } from './resolve.ts';
import { diagnosisSection, isFault, objectSection } from './sections.ts';

export { withLogs } from './logs.ts';

/** Leaves room within 8 kB for headlines and for what could not be checked. */
export const MAX_BODY_BYTES = 6800;
const MAX_SECTION_BYTES = 5400;
const MAX_SECTIONS = 5;
const WORST_FEW = 3;
const NEARBY_BYTES = 700;
const FRONT_KINDS = /^(Service|Ingress|HTTPRoute|GRPCRoute|HorizontalPodAutoscaler)$/;

export interface Evidence {
  /** Masked Markdown. */
  text: string;
  /** Those that the answer is about. */
  findings: Finding[];
  subjects: ObjectRef[];
}

interface Inquiry extends Examined {
  view: ClusterView;
}

/** The causes behind one named object: its own and its parts', or else those of what it calls. */
function causesOf(
  { object, namesakes }: Named,
  byInvolved: Map<string, Diagnosis[]>,
  state: ClusterState,
): Diagnosis[] {
  const about = (objects: KubeObject[]): Diagnosis[] =>
    objects.flatMap((each) => byInvolved.get(keyOf(refTo(each))) ?? []);
  const parts = withParts([object, ...namesakes], state);
  const own = about(parts);
  return [...new Set(own.some(({ finding }) => finding.fix) ? own : about(withDependencies(parts, state)))];
}

/** A workload with no fault of its own is still down to its users when its Service or route is broken. */
function withBrokenFronts(named: Named[], { state, diagnoses }: Inquiry): Named[] {
  const namespaces = new Set(named.map(({ object }) => object.metadata.namespace));
  const fronts = new Map<KubeObject, KubeObject[]>();
  for (const { finding } of diagnoses.filter(isFault)) {
    const front = FRONT_KINDS.test(finding.kind) && namespaces.has(finding.namespace) && state.get(finding);
    if (front) for (const part of withParts([front], state)) addTo(fronts, part, front);
  }
  return named.map(({ object, namesakes }) => ({ object, namesakes: [...namesakes, ...(fronts.get(object) ?? [])] }));
}

function verdictOn(object: KubeObject, causes: Diagnosis[], state: ClusterState): string {
  const others = causes.map(({ finding }) => describeRef(finding));
  if (others.length > 0) return `see ${listSome(others, 3)}`;
  const quirk = describeQuirk(object, state);
  if (quirk) return quirk;
  const partial = uncheckedLines(state, object.metadata.namespace ? [object.metadata.namespace] : []).length > 0;
  return partial ? 'no fault found in what could be checked' : 'healthy, no fault found';
}

async function aboutObjects({ view, state, diagnoses }: Inquiry, named: Named[], notes: string[]): Promise<Evidence> {
  const byInvolved = new Map<string, Diagnosis[]>();
  for (const diagnosis of diagnoses) for (const ref of diagnosis.involved) addTo(byInvolved, keyOf(ref), diagnosis);
  const cases = named
    .map((each) => ({ object: each.object, causes: causesOf(each, byInvolved, state) }))
    .sort((a, b) => Number(b.causes.length > 0) - Number(a.causes.length > 0));
  const causes = [...new Set(cases.flatMap((each) => each.causes))];
  const subjectKeys = new Set(causes.map(({ finding }) => keyOf(finding)));
  const bystanders = cases.filter(({ object }) => !subjectKeys.has(keyOf(refTo(object))));
  const sections = fitting(
    await Promise.all([
      ...causes.slice(0, MAX_SECTIONS).map((cause) => diagnosisSection(view, cause, state)),
      ...bystanders
        .slice(0, Math.max(0, MAX_SECTIONS - causes.length))
        .map(({ object, causes: behind }) => objectSection(view, object, verdictOn(object, behind, state), state)),
    ]),
    MAX_SECTION_BYTES,
  );
  const namespaces = [...new Set(named.flatMap(({ object }) => object.metadata.namespace ?? []))];
  const findingsOf = (some: Diagnosis[]): Finding[] => some.filter(isFault).map(({ finding }) => finding);
  const undetailed = findingsOf(causes.slice(sections.length));
  const unshown = bystanders
    .slice(Math.max(0, sections.length - causes.length))
    .map(({ object }) => describeRef(refTo(object)));
  const nearby = findingsOf(inNamespaces(diagnoses, namespaces).filter((each) => !causes.includes(each)));
  const list = (title: string, findings: Finding[]): string[] =>
    findings.length === 0 ? [] : [[headline(title), ...listFindings(findings, NEARBY_BYTES)].join('\n')];
  const text = [
    ...notes,
    ...sections,
    ...list('Also asked about, evidence left out', undetailed),
    ...(unshown.length > 0 ? [clip(`Also named, with no finding of their own: ${listSome(unshown)}`, 400)] : []),
    ...list('Other findings nearby', nearby),
    ...uncheckedLines(state, namespaces),
  ].join('\n\n');
  return { text, findings: findingsOf(causes), subjects: cases.map(({ object }) => refOf(view.name, object)) };
}

async function aboutPlace(
  { view, state, diagnoses }: Inquiry,
  resolution: Resolution,
  notes: string[],
): Promise<Evidence> {
  const { namespaces, kinds, unknown } = resolution;
  const here = inNamespaces(diagnoses, namespaces);
  const priority = (diagnosis: Diagnosis): number =>
    (isFault(diagnosis) ? 0 : 4) +
    (unknown.some((name) => diagnosis.finding.summary.includes(name)) ? 0 : 2) +
    (kinds.includes(diagnosis.finding.kind) ? 0 : 1);
  const worst = (namespaces.length > 0 ? here : here.filter(isFault))
    .toSorted((a, b) => priority(a) - priority(b))
    .slice(0, WORST_FEW);
  const sections = fitting(
    await Promise.all(worst.map((each) => diagnosisSection(view, each, state))),
    MAX_SECTION_BYTES - 1000,
  );
  const detailed = worst.slice(0, sections.length);
  const summary = overview(
    state,
    diagnoses,
    namespaces,
    MAX_BODY_BYTES - sizeOf([...notes, ...sections].join('\n\n')),
    detailed,
  );
  // A question about something that is not there is not about whatever else is broken.
  const findings = detailed
    .filter(isFault)
    .map(({ finding }) => finding)
    .filter(({ summary: said }) => unknown.length === 0 || unknown.some((name) => said.includes(name)));
  return {
    text: [...notes, summary, ...sections, ...uncheckedLines(state, namespaces)].join('\n\n'),
    findings,
    subjects: findings.map(({ cluster, kind, namespace, name }) => ({ cluster, kind, namespace, name })),
  };
}

function note(text: string): string {
  return bullet(clip(text, 300)).slice(2);
}

function absence(ref: Ref, state: ClusterState): string {
  return note(
    `${describeRef(ref)} ${state.isMissing(ref) ? 'does not exist' : 'is not among the objects that could be checked'}.`,
  );
}

/** Why a namespace that was asked about cannot be looked at, if it cannot. */
export function namespaceProblem(namespace: string, view: ClusterView, state: ClusterState): string | undefined {
  if (!includesNamespace(view.reach.namespaces, namespace)) return `Namespace ${namespace} is out of scope here.`;
  if (!state.isMissing({ kind: 'Namespace', name: namespace }) || state.snapshot.list('Pod', namespace).length > 0)
    return undefined;
  const known = state.snapshot.list('Namespace').map(({ metadata }) => metadata.name);
  return `There is no namespace ${namespace}.${didYouMean(namespace, known)}`;
}

function aboutSubjects(inquiry: Inquiry, subjects: Ref[]): Promise<Evidence> {
  const { state } = inquiry;
  const namespaces = subjects.filter(({ kind }) => kind === 'Namespace').map(({ name }) => name);
  const objects = subjects.filter(({ kind }) => kind !== 'Namespace');
  const found = new Set(
    objects.flatMap((ref) => state.get(ref) ?? []).map((object) => state.get(state.ownerOf(object)) ?? object),
  );
  const absent = objects.filter((ref) => !state.get(ref));
  const notes = absent.slice(0, 3).map((ref) => absence(ref, state));
  if (found.size > 0)
    return aboutObjects(
      inquiry,
      [...found].map((object) => ({ object, namesakes: [] })),
      notes,
    );
  const places = [...new Set([...namespaces, ...absent.flatMap(({ namespace }) => namespace ?? [])])];
  return aboutPlace(
    inquiry,
    { named: [], namespaces: places, kinds: [], unknown: absent.map(({ name }) => name) },
    notes,
  );
}

/** What code can tell about the objects that a question names, or about the given ones, before any model is asked. */
export async function gatherEvidence(
  view: ClusterView,
  question: string,
  options: { subjects?: ObjectRef[] } = {},
): Promise<Evidence> {
  const inquiry = { view, ...(await examine(view)) };
  const { state } = inquiry;
  if (options.subjects?.length) return aboutSubjects(inquiry, options.subjects);
  const resolution = resolveQuestion(question, state);
  if (resolution.named.length > 0) return aboutObjects(inquiry, withBrokenFronts(resolution.named, inquiry), []);
  const problems = resolution.namespaces.flatMap((namespace) => namespaceProblem(namespace, view, state) ?? []);
  if (problems.length > 0 && problems.length === resolution.namespaces.length) {
    return { text: problems.slice(0, 3).map(note).join('\n\n'), findings: [], subjects: [] };
  }
  const workloads = ROLLING_KINDS.flatMap((kind) => state.snapshot.list(kind)).map(({ metadata }) => metadata.name);
  const where = resolution.namespaces.length > 0 ? ` in ${listSome(resolution.namespaces)}` : '';
  const notes = resolution.unknown
    .slice(0, 2)
    .map((name) =>
      note(
        `Found nothing named ${name}${where}.${workloads.includes(name) ? ' Another namespace has one.' : didYouMean(name, workloads)}`,
      ),
    );
  return aboutPlace(inquiry, resolution, notes);
}
