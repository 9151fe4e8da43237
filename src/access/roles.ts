import { type Actor, isPerson, SHARED_TOKEN, SYSTEM } from '../domain/actor.ts';
import { Refusal } from '../domain/errors.ts';
import { type Namespaces, uniteNamespaces } from '../domain/reach.ts';
import { namespacesOf, type RoleGrant, type Settings } from '../domain/settings.ts';
import type { AccessContext } from './context.ts';
import { loadSettings } from './settings.ts';

/** What someone may do, as it stands now. */
export interface Access {
  actor: Actor;
  admin: boolean;
  managesAgents: boolean;
  /** Where they may ask and look. */
  view: Namespaces;
  /** Where they may decide. */
  approve: Namespaces;
}

/** A refusal that an admin can lift. Slack follows it with the admins' names. */
export class NeedsAdmin extends Refusal {
  constructor(message: string) {
    super('forbidden', message);
  }
}

async function grantsOf(context: AccessContext, settings: Settings, person: string): Promise<RoleGrant[]> {
  const held = await Promise.all(
    [...settings.role].map(async ([holder, { grants }]) => {
      const people = isPerson(holder) ? [holder] : ((await context.directory?.groupMembers(holder)) ?? []);
      return people.includes(person) ? grants : [];
    }),
  );
  return held.flat();
}

export async function accessOf(context: AccessContext, actor: Actor, loaded?: Settings): Promise<Access> {
  const none: Access = { actor, admin: false, managesAgents: false, view: [], approve: [] };
  if (actor.id === SYSTEM.id) return { ...none, view: '*' };
  if (actor.id === SHARED_TOKEN.id) return { ...none, view: '*', managesAgents: true };
  if (context.directory && !(await context.directory.isMember(actor.id))) return none;
  if (context.admins.includes(actor.id)) return { actor, admin: true, managesAgents: true, view: '*', approve: '*' };

  const settings = loaded ?? (await loadSettings(context.db));
  const grants = await grantsOf(context, settings, actor.id);
  const reachOf = (held: RoleGrant[]): Namespaces =>
    uniteNamespaces(...held.map((grant) => namespacesOf(settings, grant)));
  return { ...none, view: reachOf(grants), approve: reachOf(grants.filter(({ role }) => role === 'approver')) };
}

export function hasRole(access: Access): boolean {
  return access.view.length > 0;
}

export function requireRole(access: Access): void {
  if (!hasRole(access)) throw new NeedsAdmin('You have no Countersign role yet. An admin can grant you one.');
}

export function requireAdmin(access: Access): void {
  if (!access.admin) throw new NeedsAdmin('Only a Countersign admin can do that.');
}
