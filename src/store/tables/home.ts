import { jsonb, pgTable, text } from 'drizzle-orm/pg-core';
import { instant } from './columns.ts';

/** Where one person is in App Home. */
export interface HomeState {
  tab?: string;
  cluster?: string;
  workspace?: string;
  /** From 0. */
  page?: number;
  /** The tab's own: a sub-page or a filter. Cleared when the tab changes. */
  value?: string;
  setupHidden?: boolean;
}

export const homes = pgTable('homes', {
  person: text().primaryKey(),
  state: jsonb().$type<HomeState>().notNull(),
  /** Of the blocks that Slack last accepted. */
  digest: text(),
  seenAt: instant('seen_at').notNull().defaultNow(),
});

/** Open modals that follow a run or a report. */
export const openModals = pgTable('open_modals', {
  viewId: text('view_id').primaryKey(),
  person: text().notNull(),
  kind: text().$type<'run' | 'report'>().notNull(),
  subjectId: text('subject_id').notNull(),
  digest: text().notNull(),
  openedAt: instant('opened_at').notNull().defaultNow(),
});
