import { registerPatterns } from '../domain/redact.ts';
import { repeat } from '../domain/repeat.ts';
import type { AccessContext } from './context.ts';
import { loadSettings } from './settings.ts';

const RELOAD_MS = 60_000;

/** Loads the admins' redaction patterns into this process, and keeps them current until `stop` aborts. */
export async function followRedactionPatterns({ db, signals, log }: AccessContext, stop: AbortSignal): Promise<void> {
  const load = async (): Promise<void> =>
    registerPatterns([...(await loadSettings(db)).policy.values()].flatMap(({ redact }) => redact));
  const report = (err: unknown): void => log.warn({ err }, 'Could not reload the redaction patterns');
  await load();
  stop.addEventListener(
    'abort',
    signals.on('settings', (kind) => kind === 'policy' && void load().catch(report)),
  );
  void repeat(RELOAD_MS, stop, load, report);
}
