import { addTo, groupBy } from './objects.ts';
import { keyOf, type Problem, type Ref } from './problem.ts';

/** Problems with one cause. */
export interface Fold {
  root: Problem;
  /** Other problems of the root's subject, and what the root brings about elsewhere. */
  rest: Problem[];
}

/** When one object has several problems, the earliest of these speaks for it; others follow in rule order. */
const PRECEDENCE = [
  'OOMKilled',
  'MissingConfig',
  'MissingVolumeClaim',
  'ImagePullBackOff',
  'ContainerCannotRun',
  'LivenessProbeFailed',
  'CrashLoopBackOff',
  'StartupProbeFailed',
  'QuotaExceeded',
  'PodsRefused',
  'Unschedulable',
  'FailedMount',
  'JobFailed',
  'ReadinessProbeFailed',
  'Evicted',
];

/** What a workload shows when it cannot reach something that it needs. */
const CUT_OFF = /^(CrashLoopBackOff|InitContainerStuck|JobFailed|\w+ProbeFailed)$/;

function rank({ reason, slow, yields, effectOnly }: Problem): number {
  const position = PRECEDENCE.indexOf(reason);
  return (effectOnly ? 400 : (yields ? 200 : 0) + (slow ? 100 : 0)) + (position < 0 ? PRECEDENCE.length : position);
}

/**
 * Follows each problem to its root cause, and gives one fold for each object that is a root.
 * `needs` names what a workload calls and cannot reach.
 */
export function foldProblems(problems: Problem[], needs: (client: Ref) => Ref[]): Fold[] {
  const ranked = problems.toSorted((a, b) => rank(a) - rank(b) || a.subject.name.localeCompare(b.subject.name));
  const bySubject = groupBy(ranked, ({ subject }) => keyOf(subject));
  const sharing = groupBy(ranked, ({ subject, sharedCause }) => sharedCause && `${subject.namespace} ${sharedCause}`);
  const blockers = new Map<string, Problem[]>();
  for (const problem of ranked) {
    for (const client of problem.cutsOff ?? []) addTo(blockers, keyOf(client), problem);
  }

  function explanations(problem: Problem): Problem[] {
    const { subject, causes = [], sharedCause, reason, fix } = problem;
    const named = causes.flatMap((cause) => bySubject.get(keyOf(cause)) ?? []);
    // A workload with a sure fix of its own keeps its own finding.
    if (fix) return named;
    const first = sharedCause ? (sharing.get(`${subject.namespace} ${sharedCause}`)?.slice(0, 1) ?? []) : [];
    if (!CUT_OFF.test(reason)) return [...named, ...first];
    const needed = needs(subject).flatMap((ref) => bySubject.get(keyOf(ref)) ?? []);
    return [...named, ...first, ...(blockers.get(keyOf(subject)) ?? []), ...needed];
  }

  const roots = new Map<Problem, Problem | undefined>();
  function rootOf(problem: Problem): Problem | undefined {
    if (roots.has(problem)) return roots.get(problem);
    // Undefined while it is being followed, which ends any cycle.
    roots.set(problem, undefined);
    let root: Problem | undefined;
    for (const explanation of explanations(problem)) {
      root = rootOf(explanation);
      if (root) break;
    }
    root ??= problem.effectOnly ? undefined : problem;
    roots.set(problem, root);
    return root;
  }

  const folds = groupBy(ranked.filter(rootOf), (problem) => keyOf((rootOf(problem) ?? problem).subject));
  return [...folds.values()].flatMap((members) => {
    const root = members.find((problem) => rootOf(problem) === problem);
    return root ? { root, rest: members.filter((problem) => problem !== root) } : [];
  });
}
