import { createHmac } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { SOURCES, secretSetting } from '../../src/triggers/webhooks/index.ts';

export const secretOf = (source: string) => `${source}-webhook-password`;
export const WEBHOOK_ENV = Object.fromEntries([...SOURCES.keys()].map((name) => [secretSetting(name), secretOf(name)]));

export const hmac = (secret: string, text: string) => createHmac('sha256', secret).update(text).digest('hex');

export function sample(source: string) {
  const name = source === 'grafana' ? 'alertmanager' : source;
  return JSON.parse(readFileSync(`test/fixtures/webhooks/${name}.json`, 'utf8'));
}

/** The headers with which each sender proves itself. */
export function proofOf(source: string, body: string, secret = secretOf(source)): Record<string, string> {
  const signature = hmac(secret, body);
  const signed: Record<string, Record<string, string>> = {
    grafana: { 'X-Grafana-Alerting-Signature': signature },
    pagerduty: { 'X-PagerDuty-Signature': `v1=${signature}` },
    flux: { 'X-Signature': `sha256=${signature}` },
    github: { 'X-Hub-Signature-256': `sha256=${signature}`, 'X-GitHub-Event': 'deployment_status' },
  };
  return signed[source] ?? { Authorization: `Bearer ${secret}` };
}

export async function sendWebhook(
  url: string,
  source: string,
  payload: unknown,
  { query = '', secret = secretOf(source) } = {},
) {
  const body = typeof payload === 'string' ? payload : JSON.stringify(payload);
  const response = await fetch(`${url}/webhooks/${source}${query}`, {
    method: 'POST',
    body,
    headers: proofOf(source, body, secret),
  });
  return { status: response.status, text: await response.text() };
}
