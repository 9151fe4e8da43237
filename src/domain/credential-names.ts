function wordSet(words: string): Set<string> {
  return new Set(words.split(/\s+/));
}

const CREDENTIAL_ENDING =
  /(?:pass(?:word|wd|phrase|code)|requirepass|masterauth|(?:store|key)pass|(?:bind|root)pw|secret|token|credentials?|authorization|cookie|(?:api|access|account|app|auth|client|encryption|licen[cs]e|master|private|secret|signing|ssh|subscription)key)$/;
const CREDENTIAL_WORDS = wordSet('pass pw pwd auth creds jwt');
/** Words after which a name still means the credential itself: `SECRET_KEY_BASE`, `client-key-data`. */
const QUALIFIERS = wordSet('value base data hash b64 base64 plain raw prod production staging dev old new');
/** Words that make a name one about a credential: `TOKEN_TTL`, `PASSWORD_FILE`. */
const DESCRIPTORS =
  wordSet(`name names namespace ref file path dir url uri endpoint host port addr address service arn id
  ttl timeout interval expiry expiration lifetime seconds minutes hours days ms age count limit length size type mode
  header issuer audience algorithm provider backend enabled disabled required policy region version user username`);
const PLAIN_KEYS = wordSet(`public partition sort routing cache idempotency primary foreign topology label shard hash
  object s3 config lock group message`);
/** These name a Secret or a page of results. */
const REFERENCE = /(?:existing|pull|tls)secret$|(?:page|next|continuation|pagination)token$/;
/** In nginx, these name a server. */
const UPSTREAM = /^(?:proxy|fastcgi|uwsgi|grpc)_pass$/;
/** Names that leave it open, so that the value has to tell. */
export const DOUBTFUL_ENDING =
  /(?:(?<!(?:public|pub|cache|idempotency|partition|object)[_.-]?)keys?|salt|[_-]pat|secrets?|credentials|secure\w{0,4}data|(?<!(?:page|next|continuation|pagination)[_-]?)tokens?|pass(?:word|wd|phrase)s?|auth|headers)/i;
const DOUBTFUL_NAME = new RegExp(`${DOUBTFUL_ENDING.source}$`, 'i');

/** How error messages go on after "token:" or "secret:", and what stands in for a value. */
const ORDINARY_WORDS = wordSet(`true false yes no on off null nil none undefined unset empty not is was has the a an
  failed failure unable cannot can't could couldn't error invalid expired missing required unknown unauthorized forbidden
  denied malformed revoked rejected incorrect wrong bad unexpected illegal secrets open read stat get post dial rpc
  context connection permission signature timeout timed must field from key secret configmap unbound parameter`);
const PLACEHOLDER = /^(?:\$\(\w+\)|\$\{\w+\}|\$[A-Z_]+|<(?:set|from)|<[A-Za-z_-]{1,40}>|\*+|\W{1,2}|\{\{[^'"]*\}\})$/;
/** Where a secret store keeps it. */
const STORE_ADDRESS = /^(?:arn:aws[\w:/-]+|vault:[\w/-]+#\w+|projects\/[\w-]+\/secrets\/[\w/-]+)$/;
/** Fields and annotations in which Kubernetes tools take the name of a Secret. */
const NAMES_A_SECRET = /\.io\/[a-z-]+-secret$|(?:[cC]redentials?|[pP]assword|[cC]onfig|[cC]erts?|^ca)Secret$/;
const FILE_PATH = /^\/(?:etc|var|run|mnt|opt|home|app|tmp|vault|secrets?|config)\/[\w./-]{1,200}$/;

function wordsOf(name: string): string[] {
  const words = name
    .slice(-120)
    .replace(/([a-z\d])([A-Z])/g, '$1 $2')
    .toLowerCase()
    .split(/[^a-z\d]+/)
    .filter((word) => word && !/^v?\d+$/.test(word));
  while (QUALIFIERS.has(words.at(-1) ?? '')) words.pop();
  return words;
}

/** Whether a variable, flag, header or field of this name holds a credential, rather than pointing to one. */
export function isCredentialName(name: string): boolean {
  if (!/pass|pw|secret|token|cred|auth|cookie|key|jwt/i.test(name) || name === 'PWD' || UPSTREAM.test(name))
    return false;
  const words = wordsOf(name);
  const last = words.at(-1) ?? '';
  const joined = words.join('').replace(/\d{1,3}$/, '');
  if (REFERENCE.test(joined)) return false;
  if (CREDENTIAL_ENDING.test(joined) || CREDENTIAL_WORDS.has(last)) return true;
  if (!/^[A-Z\d_]+$/.test(name) || DESCRIPTORS.has(last)) return false;
  if (last === 'key') return words.length > 1 && !PLAIN_KEYS.has(words.at(-2) ?? '');
  return words.some((word) => word === 'password' || word === 'secret' || word === 'token');
}

export function isDoubtfulName(name: string): boolean {
  return DOUBTFUL_NAME.test(name.slice(-40));
}

/** Whether a value looks made by a random generator: neither words nor an object's name, a path or a uid. */
export function looksGenerated(value: string): boolean {
  if (!/^[\w+/-]{12,}={0,2}$/.test(value) || !/\d/.test(value)) return false;
  if (/^[A-Z\d]{24,}$|^[a-z\d]{24,}$/.test(value)) return true;
  const isMixed = /[a-z]/.test(value) && /[A-Z]/.test(value);
  return isMixed && value.replace(/[a-z]{4,}/g, '').length > value.length / 2;
}

/** Whether a value under a credential's name can be shown all the same. */
export function isHarmlessValue(name: string, value: string): boolean {
  if (value.length > 200) return false;
  if (value === '' || PLACEHOLDER.test(value) || FILE_PATH.test(value) || STORE_ADDRESS.test(value)) return true;
  if (NAMES_A_SECRET.test(name) && /^[a-z\d./-]+$/.test(value)) return true;
  // In an ExternalSecret, the key under which a value is stored.
  if (name === 'secretKey' && /^(?:password|token|user(?:name)?|[A-Z]+(?:_[A-Z]+)+)$/.test(value)) return true;
  if (/^secret$/i.test(name) && /^[a-z][a-z\d-]+\/[a-z][a-z\d.-]+$/.test(value)) return true;
  if (ORDINARY_WORDS.has(value.toLowerCase().replace(/[.:)]+$/, ''))) return true;
  if (/token$/i.test(name) && /^\d{1,7}$/.test(value)) return true;
  // Services are often called "auth" or "user-auth", and their name is followed by a colon in many a message.
  return /(?:^|[a-z]-)auth$/.test(name) && !/^(?=.*[A-Z])(?=.*[\d=])[\w+/=]{12,}$/.test(value);
}

/** Countersign's own variables. No setting may name one, since its value would be sent to another service. */
export const OWN_SECRETS =
  /^(SLACK_|COUNTERSIGN_(API_TOKEN|METRICS_TOKEN|ENCRYPTION_KEY|WEBHOOK_)|DATABASE_URL$|REDIS_URL$)/;
