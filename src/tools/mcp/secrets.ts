import { Refusal } from '../../domain/errors.ts';
import { registerSecrets } from '../../domain/redact.ts';

export type Env = Record<string, string | undefined>;

/** A credential from the environment, masked from now on wherever it turns up. */
export function secretOf(env: Env, name: string): string {
  const value = env[name];
  if (!value) throw new Refusal('invalid', `${name} is not set where Countersign runs. Set it there and restart.`);
  registerSecrets([value, value.replace(/^\w+ /, '')]);
  return value;
}
