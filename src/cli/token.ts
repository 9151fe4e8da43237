import { accessOf, hasRole } from '../access/roles.ts';
import { createToken } from '../access/tokens.ts';
import { readConfig } from '../config.ts';
import { isPerson } from '../domain/actor.ts';
import { Refusal } from '../domain/errors.ts';
import { createLogger } from '../domain/log.ts';
import { openStore } from '../store/open.ts';
import { type Output, show } from './listing.ts';
import { note } from './terminal.ts';

/** Whoever can open the store runs the install, so nobody is asked. */
export async function makeToken(name: string, options: Output & { user: string }): Promise<void> {
  const config = readConfig(process.env);
  const user = options.user.trim().toUpperCase();
  if (!isPerson(user)) throw new Refusal('invalid', '--user takes a member id such as U024BE7LH.');
  const log = createLogger('error');
  const store = await openStore({ ...config, log });
  try {
    const access = await accessOf({ ...store, log, admins: config.admins }, { id: user, via: 'system' });
    if (!hasRole(access)) {
      throw new Refusal(
        'forbidden',
        `${user} has no role. Add them to COUNTERSIGN_ADMINS, or grant them a role first.`,
      );
    }
    const token = await createToken(store, access, name);
    show({ name, user, token }, options, () => token);
    if (!options.json) note(`It acts as ${user}, and is not shown again. The CLI reads it from COUNTERSIGN_TOKEN.`);
  } finally {
    await store.close();
  }
}
