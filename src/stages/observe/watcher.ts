import { performance } from 'node:perf_hooks';
import { and, eq } from 'drizzle-orm';
import { loadSettings } from '../../access/settings.ts';
import type { Core } from '../../agents/core.ts';
import { untilAborted } from '../../cluster/abort.ts';
import type { Cluster } from '../../cluster/contract.ts';
import { snapshotKind } from '../../cluster/kinds.ts';
import { Scope } from '../../cluster/scope.ts';
import type { Diagnosis } from '../../detect/detect.ts';
import { ROLLING_KINDS, TEMPLATE_KINDS } from '../../detect/objects.ts';
import { Refusal } from '../../domain/errors.ts';
import { digest } from '../../domain/ids.ts';
import { refKey } from '../../domain/kube.ts';
import { WHOLE_CLUSTER } from '../../domain/reach.ts';
import { pause, repeatWhenWoken } from '../../domain/repeat.ts';
import { parseDuration } from '../../domain/text.ts';
import { Backlog } from '../../reports/backlog.ts';
import { followHealing, UNHEALED } from '../../reports/healing.ts';
import { isMuted } from '../../reports/mutes.ts';
import { observe } from '../../reports/observations.ts';
import { type Post, postsWith, tellAdminsOnce, triggersOf } from '../../reports/posts.ts';
import { recordSightings, type Sighting } from '../../reports/sightings.ts';
import { type Survey, surveyor } from '../../reports/survey.ts';
import type { Lease } from '../../store/contract.ts';
import { reports, watchers } from '../../store/schema.ts';
import { watchesDeploys } from './deploys.ts';
import { editOf, isAutoscaling, type SpecChange, specChangeOf, withoutOwnWrites } from './edits.ts';
import { announceSight } from './sight.ts';

const MAX_WAITING_CHANGES = 5000;
const MAX_EDITS_STORED = 20;
/** In a large, busy cluster, the pause after a scan is this many times its processor time. */
const REST_FACTOR = 4;

/** A change trigger, with its kinds as the cache names them. */
interface Interest {
  /** Undefined: every kind. */
  kinds?: string[];
  events: string[];
  cooldownMs: number;
}

function concerns({ kinds }: Interest, { involved }: Diagnosis): boolean {
  const hasKind = (kind: string): boolean =>
    involved.some((ref) => ref.kind === kind.split('.')[0] || (kind === 'Pod' && TEMPLATE_KINDS.includes(ref.kind)));
  return kinds?.some(hasKind) ?? true;
}

function isInScope(scope: Scope, { kind, object }: SpecChange): boolean {
  const { namespace, name } = object.metadata;
  return namespace ? scope.hasNamespace(namespace) && scope.matches(object) : scope.mayReadClusterScoped(kind, name);
}

/** The agent that sees most goes first, since it may see the cause of what the others see. */
function breadth({ reach: { namespaces, labelSelector } }: Post): number {
  return (namespaces === '*' ? 1000 : namespaces.length) - (labelSelector ? 0.5 : 0);
}

/** Runs the detectors on one cluster as it changes, and passes on what each agent should know. */
class Watcher {
  private readonly cluster: Cluster;
  private readonly namedKinds = new Set<string>();
  private changes: SpecChange[] = [];
  /** Those that the last scan served. */
  private served: string[] = [];
  /** When each of the other agents was saved. What changed before that is no news to it. */
  private readonly savedAt = new Map<string, number>();
  /** The agents, as they were set up, that have been told what was already broken. */
  private briefed = new Set<string>();
  /** By channel, for as long as some of what was already broken is not yet due. */
  private backlogs = new Map<string | null, Backlog>();
  private seeingSince = Date.now();

  constructor(
    private readonly core: Core,
    private readonly name: string,
    private readonly lease: Lease,
  ) {
    this.cluster = core.clusters.get(name);
  }

  run(): Promise<void> {
    const { timing, log } = this.core;
    const stop = this.lease.signal;
    return repeatWhenWoken(
      stop,
      (wake) => this.subscribe(wake),
      async (woken) => {
        const before = performance.eventLoopUtilization();
        await this.scan().catch(
          (err: unknown) => stop.aborted || log.warn({ err, cluster: this.name }, 'A scan failed'),
        );
        const restMs = Math.min(timing.scanMs, performance.eventLoopUtilization(before).active * REST_FACTOR);
        await pause(timing.scanMs, woken);
        await pause(Math.max(timing.debounceMs, restMs), stop);
      },
    );
  }

  private subscribe(wake: () => void): (() => void)[] {
    return [
      this.core.signals.on('agents', (agent) => {
        if (!this.served.includes(agent)) this.savedAt.set(agent, Date.now());
        wake();
      }),
      this.core.signals.on('settings', wake),
      this.cluster.onChange((change) => {
        wake();
        const meant = this.changes.length < MAX_WAITING_CHANGES && specChangeOf(change, this.namedKinds);
        if (meant) this.changes.push(meant);
      }),
    ];
  }

  private async scan(): Promise<void> {
    const { core, name } = this;
    await untilAborted(this.cluster.view(WHOLE_CLUSTER).snapshot(), this.lease.signal);
    const posts = (await postsWith(core, 'change', 'deploy')).filter(({ cluster }) => cluster === name);
    await this.lease.assertHeld(core.db);
    await announceSight(core, name, await this.channelsOf(posts));
    const surveyOf = surveyor(core);
    const outage = this.cluster.outage();
    if (outage) {
      if (Date.now() - Number(outage.since) >= core.timing.outageMs) this.briefed.clear();
      this.seeingSince = Date.now();
      return;
    }

    const changes = await withoutOwnWrites(core, name, this.changes.splice(0));
    const due: Sighting[] = [];
    const young: Sighting[] = [];
    const briefed = new Set<string>();
    for (const post of posts.sort((a, b) => breadth(b) - breadth(a))) {
      const interests = await this.interestsOf(post);
      const survey = await surveyOf(name, post.reach);
      const setUp = digest([post.agent.name, post.channel, post.reach, interests.map(({ kinds }) => kinds)]);
      const isNew = !this.briefed.has(setUp);
      briefed.add(setUp);
      const since = this.savedAt.get(post.agent.name) ?? 0;
      const news = changes.filter(({ at }) => at >= since);
      await this.passOn(post, interests, survey, news);
      const sight = (diagnosis: Diagnosis): Sighting[] => {
        const interest = interests.find((each) => concerns(each, diagnosis));
        const backlog = isNew || this.backlogs.get(post.channel)?.waiting.has(diagnosis.finding.fingerprint);
        return interest ? [{ post, survey, diagnosis, backlog, cooldownMs: interest.cooldownMs }] : [];
      };
      due.push(...survey.due.flatMap(sight));
      young.push(...survey.young.flatMap(sight));
    }
    await this.report(due, young);
    this.briefed = briefed;
    this.served = posts.map(({ agent }) => agent.name);
    await followHealing(core, name, surveyOf, this.seeingSince);

    const set = { agents: this.served, scannedAt: new Date() };
    await core.db
      .insert(watchers)
      .values({ cluster: name, ...set })
      .onConflictDoUpdate({ target: watchers.cluster, set });
  }

  private async report(due: Sighting[], young: Sighting[]): Promise<void> {
    const settings = await loadSettings(this.core.db);
    const waiting = young.filter(({ backlog, diagnosis }) => backlog && !isMuted(settings, diagnosis.finding));
    const kept = new Map<string | null, Backlog>();
    for (const channel of new Set([...due, ...waiting].map(({ post }) => post.channel))) {
      const isHere = ({ post }: Sighting): boolean => post.channel === channel;
      const backlog = this.backlogs.get(channel) ?? new Backlog();
      backlog.waiting = new Set(waiting.filter(isHere).map(({ diagnosis }) => diagnosis.finding.fingerprint));
      await recordSightings(this.core, settings, channel, due.filter(isHere), backlog);
      if (backlog.waiting.size > 0) kept.set(channel, backlog);
    }
    this.backlogs = kept;
  }

  private async channelsOf(posts: Post[]): Promise<string[]> {
    const waiting = await this.core.db
      .selectDistinct({ channel: reports.channel })
      .from(reports)
      .where(and(eq(reports.cluster, this.name), UNHEALED));
    return [...new Set([...posts, ...waiting].flatMap(({ channel }) => channel ?? []))];
  }

  private async interestsOf({ agent }: Post): Promise<Interest[]> {
    const watch = async (typed: string): Promise<string[]> => {
      try {
        const kind = snapshotKind(await this.cluster.view(WHOLE_CLUSTER).resolveType(typed));
        if (!this.namedKinds.has(kind)) await this.cluster.watchKind(typed);
        this.namedKinds.add(kind);
        return [kind];
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        await tellAdminsOnce(this.core, agent, `It cannot watch "${typed}" on ${this.name}. ${error.message}`);
        return [];
      }
    };
    return Promise.all(
      triggersOf(agent, 'change').map(async ({ kinds, events, cooldown }) => ({
        events,
        kinds: kinds.length > 0 ? (await Promise.all(kinds.map(watch))).flat() : undefined,
        cooldownMs: parseDuration(cooldown) ?? 0,
      })),
    );
  }

  private async passOn(post: Post, interests: Interest[], { state }: Survey, all: SpecChange[]): Promise<void> {
    const { core, name: cluster } = this;
    const agent = post.agent.name;
    const scope = new Scope(post.reach);
    const changes = all.filter((change) => isInScope(scope, change) && !isAutoscaling(change, state));
    const isRollout = ({ kind, event, paths }: SpecChange): boolean =>
      watchesDeploys(post, 'cluster') &&
      ROLLING_KINDS.includes(kind) &&
      (event === 'created' || paths.some((path) => path.startsWith('spec.template')));
    for (const change of changes.filter(isRollout)) {
      const edit = editOf(cluster, change);
      await observe(core, `rollout:${agent}:${digest(refKey(edit.subject))}`, { type: 'rollout', agent, edit });
    }

    const wants = ({ kinds, events }: Interest, { kind, event, derived }: SpecChange): boolean =>
      events.includes(event) && (kinds?.includes(kind) ?? !derived);
    const wanted = changes.filter((change) => !isRollout(change) && interests.some((each) => wants(each, change)));
    if (wanted.length === 0) return;
    const cooldowns = interests
      .filter((each) => wanted.some((change) => wants(each, change)))
      .map((each) => each.cooldownMs);
    const edits = wanted.slice(0, MAX_EDITS_STORED).map((change) => editOf(cluster, change));
    const counts = { leftOut: wanted.length - edits.length, cooldownMs: Math.min(...cooldowns) };
    await observe(core, `edits:${agent}:${cluster}`, { type: 'edits', agent, cluster, edits, ...counts });
  }
}

/** One replica at a time watches a cluster, until `stop` aborts. */
export function watchCluster(core: Core, cluster: string, stop: AbortSignal): Promise<void> {
  return core.leases.lead(`watcher:${cluster}`, stop, (lease) => new Watcher(core, cluster, lease).run());
}
