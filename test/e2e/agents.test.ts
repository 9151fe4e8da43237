import { afterAll, beforeAll, expect, it } from 'vitest';
import { requireAgent } from '../../src/agents/registry.ts';
import { startTestApp, type TestApp } from '../support/app.ts';
import { freshNamespace } from '../support/cluster.ts';
import { held, startRelay } from '../support/http.ts';
import { openPage } from './support.ts';

let app: TestApp;

beforeAll(async () => {
  app = await startTestApp();
});
afterAll(() => app.stop());

const INSTRUCTION = Array.from({ length: 400 }, (_, n) => `Rule ${n}: mind the pods.`)
  .join('|')
  .slice(-8000);

it('creates a scoped agent in App Home, runs it, and follows its page across a dropped connection', async () => {
  const namespace = await freshNamespace();
  const { hold, release } = held();
  const tools = [namespace, 'kube-system'].map((where) => ({ name: 'get_events', input: { namespace: where } }));
  app.model.respond(({ toolResults }) => (toolResults.length > 0 ? { text: 'All is quiet here.', hold } : { tools }));

  const page = await openPage(app.slack.url);
  const click = (name: string) => page.getByRole('button', { name, exact: true }).last().click();
  const fill = (label: string, text: string) => page.getByRole('dialog').getByLabel(label, { exact: true }).fill(text);
  await page.getByRole('navigation').getByRole('button', { name: 'Countersign' }).click();
  await page.getByRole('tab', { name: 'Home' }).click();
  await click('Agents');
  await click('New agent');
  await fill('Name', 'Night Watch');
  await fill('Instruction', INSTRUCTION.slice(0, 3000));
  await fill('Instruction, part 2', INSTRUCTION.slice(3000, 6000));
  await fill('Instruction, part 3', INSTRUCTION.slice(6000));
  await fill('Namespaces', namespace);
  await page.getByRole('dialog').locator('pre', { hasText: namespace }).waitFor();
  await click('Create');
  await page.getByRole('dialog').waitFor({ state: 'detached' });
  await page.getByText('night-watch').waitFor();
  const { spec } = await requireAgent(app.core.db, 'night-watch');
  expect([spec.instruction, spec.instruction.length, spec.scope.namespaces]).toEqual([INSTRUCTION, 8000, [namespace]]);

  await click('Run now');
  const [runPage] = await Promise.all([page.context().waitForEvent('page'), click('Open run page')]);
  await runPage.waitForURL(/\/runs\//);
  const relay = await startRelay(app.url);
  await runPage.goto(runPage.url().replace(app.core.baseUrl, relay.url));
  const state = () => runPage.getByRole('status').textContent();
  await runPage.getByText('All is quiet').waitFor();
  relay.cut();
  await expect.poll(state).toContain('reconnecting');
  release();
  await page.getByRole('dialog').getByText('Completed').waitFor();
  relay.mend();
  await expect.poll(state).toBe('Completed');

  expect(await runPage.getByText('All is quiet here.').count()).toBe(1);
  expect(await runPage.locator('.tool.bad').allTextContents()).toEqual([expect.stringContaining('kube-system')]);
  expect(JSON.stringify(app.model.requests[0])).toContain(INSTRUCTION);
  expect(app.slack.refusals).toEqual([]);
  relay.stop();
});
