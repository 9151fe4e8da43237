import type { KnownBlock } from '@slack/types';
import { installSettings, type Settings } from '../../../domain/settings.ts';
import { clip, plural } from '../../../domain/text.ts';
import { type MonthlySpend, type Spend, shareOfCap } from '../../../runs/spend.ts';
import { context, present, section } from '../../blocks/layout.ts';
import { code } from '../../blocks/text.ts';
import { DIVIDER } from '../controls.ts';
import { chunks } from '../forms/choices.ts';
import { dollars } from '../runs/words.ts';

const MAX_ROWS = 100;
const ROWS_PER_BLOCK = 20;

function amount({ tokens, cost }: Spend): string {
  return present(plural(tokens, 'token'), cost > 0 && dollars(cost)).join(' · ');
}

export function spendSummary(settings: Settings, spend: Spend): string {
  const { monthlyTokens, monthlyDollars } = installSettings(settings);
  const share = `${Math.floor(shareOfCap(settings, spend) * 100)}% of the cap`;
  return `${amount(spend)} this month, ${monthlyTokens || monthlyDollars ? share : 'with no cap'}.`;
}

function breakdown(title: string, rows: MonthlySpend['byAgent']): KnownBlock[] {
  const lines = rows.slice(0, MAX_ROWS).map((row) => `${code(clip(row.name, 80))}  ${amount(row)}`);
  return present<KnownBlock>(
    DIVIDER,
    section(`*${title}*`),
    ...chunks(lines, ROWS_PER_BLOCK).map((chunk) => section(chunk.join('\n'))),
    rows.length > MAX_ROWS && context(`and ${rows.length - MAX_ROWS} that spent less`),
  );
}

export function spendBlocks({ byAgent, byCluster }: MonthlySpend): KnownBlock[] {
  return byAgent.length > 0 ? [...breakdown('By agent', byAgent), ...breakdown('By cluster', byCluster)] : [];
}
