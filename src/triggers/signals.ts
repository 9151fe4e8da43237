import type { Core } from '../agents/core.ts';
import { digest } from '../domain/ids.ts';
import { redactJson } from '../domain/redact.ts';
import type { Signal } from '../domain/signal.ts';
import { observe } from '../reports/observations.ts';

/** Stores a webhook's signal, masked, and queues its handling. Once this returns it cannot be lost. */
export function acceptSignal(core: Core, signal: Signal): Promise<void> {
  // Identities are digested first: masking could make two of them equal.
  if (signal.type === 'deploy') {
    const id = digest([signal.source, signal.id]);
    return observe(core, `deploy:${id}`, redactJson({ ...signal, id }));
  }
  const group = digest([signal.source, signal.group]);
  const alerts = signal.alerts.map((alert) => ({ ...alert, id: digest(alert.id) }));
  return observe(core, `incident:${group}`, redactJson({ ...signal, group, alerts }));
}
