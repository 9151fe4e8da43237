import { eq } from 'drizzle-orm';
import { findAgent } from '../../agents/registry.ts';
import type { Database } from '../../store/contract.ts';
import { conversations, runs } from '../../store/schema.ts';
import { threadOpener } from '../cards/run-message.ts';
import type { Slack } from '../context.ts';
import type { Destination, Planned } from './rendering.ts';
import type { Sender } from './sender.ts';

export async function personaOf(db: Database, agent: string): Promise<Planned['persona']> {
  return (await findAgent(db, agent))?.spec;
}

/** Makes a posted message the start of the conversation's thread. */
export async function openThread(
  db: Database,
  conversationId: string,
  channel: string,
  threadTs: string,
): Promise<Destination> {
  await db.update(conversations).set({ channel, threadTs }).where(eq(conversations.id, conversationId));
  return { channel, threadTs };
}

/** Where a conversation's messages go, opening its thread if need be. Undefined if it is not in Slack. */
export async function threadOf(
  { core }: Slack,
  sender: Sender,
  conversationId: string,
): Promise<Destination | undefined> {
  const { db } = core;
  const [conversation] = await db.select().from(conversations).where(eq(conversations.id, conversationId));
  if (!conversation?.channel) return undefined;
  const { channel, threadTs } = conversation;
  if (threadTs) return { channel, threadTs };
  const [first] = await db
    .select()
    .from(runs)
    .where(eq(runs.conversationId, conversationId))
    .orderBy(runs.number)
    .limit(1);
  if (!first) return undefined;
  const opener = { ...threadOpener(first), key: `thread:${conversationId}`, persona: await personaOf(db, first.agent) };
  const posted = await sender.post({ channel }, opener);
  return openThread(db, conversationId, posted.channel, posted.ts);
}
