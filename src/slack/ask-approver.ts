import { accessOf } from '../access/roles.ts';
import { loadSettings } from '../access/settings.ts';
import { mayDecide } from '../approvals/authorisation.ts';
import { loadBatch } from '../approvals/batches.ts';
import { Refusal } from '../domain/errors.ts';
import { plural } from '../domain/text.ts';
import { getRun } from '../runs/queries.ts';
import { saying } from './blocks/layout.ts';
import { mention } from './blocks/text.ts';
import type { Slack } from './context.ts';
import { batchInBrief } from './home/approvals.ts';
import { onClick } from './interactions.ts';

const MAX_APPROVERS_NAMED = 20;

/** A card in a DM reaches nobody else, so its asker can pass what waits on it to someone who may decide. */
export function registerAskingApprovers(slack: Slack): void {
  const { core, web } = slack;
  onClick(slack, /^approver_ask:/, async ({ access, action, tell }) => {
    const person = 'selected_user' in action && action.selected_user;
    if (!person) return;
    const run = await getRun(core, access, action.action_id.split(':')[1] ?? '');
    const settings = await loadSettings(core.db);
    const waiting = (await loadBatch(core.db, run.id)).proposals.filter(({ status }) => status === 'pending');
    if (waiting.length === 0) throw new Refusal('conflict', 'Nothing on this card waits for a decision any more.');

    const theirs = await accessOf(core, { id: person, via: 'slack' }, settings);
    const proposals = waiting.filter((proposal) => mayDecide(theirs, proposal));
    if (proposals.length === 0) {
      const holders = [...settings.role].filter(([, { grants }]) => grants.some(({ role }) => role === 'approver'));
      const others = [...new Set([...holders.map(([id]) => id), ...core.admins])].filter((id) => id !== person);
      const names = others.slice(0, MAX_APPROVERS_NAMED).map(mention).join(', ');
      return tell(saying(`${mention(person)} may not decide this, so I told them nothing. Approvers: ${names}.`));
    }
    const what = `to decide on ${plural(proposals.length, 'change')}.`;
    const { text, blocks } = saying(`${mention(access.actor.id)} asks you ${what}`);
    await web.chat.postMessage({
      channel: person,
      text,
      blocks: [...blocks, ...batchInBrief({ run, proposals })],
      unfurl_links: false,
      unfurl_media: false,
    });
    await tell(saying(`I asked ${mention(person)} ${what} This card will show the result.`));
  });
}
