import { existsSync, readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { parse } from 'yaml';
import { describeError, Refusal } from '../domain/errors.ts';

// The client library's KubeConfig is not used: it loads every generated API class (80 MiB) and ignores `tokenFile`.

export interface ClusterEntry {
  server: string;
  'certificate-authority'?: string;
  'certificate-authority-data'?: string;
  'insecure-skip-tls-verify'?: boolean;
  'tls-server-name'?: string;
  'proxy-url'?: string;
}

export interface UserEntry {
  token?: string;
  tokenFile?: string;
  username?: string;
  password?: string;
  'client-certificate'?: string;
  'client-certificate-data'?: string;
  'client-key'?: string;
  'client-key-data'?: string;
  as?: string;
  'as-groups'?: string[];
  exec?: { command: string; apiVersion?: string; args?: string[]; env?: { name: string; value: string }[] | null };
  'auth-provider'?: { name: string; config?: Record<string, string> };
}

export interface KubeContext {
  name: string;
  namespace: string;
  cluster: ClusterEntry;
  user: UserEntry;
}

export interface Kubeconfig {
  names: string[];
  current: string;
  /** Refuses a context that is incomplete, so that one broken entry leaves the others usable. */
  context(name: string): KubeContext;
}

interface KubeconfigFile {
  'current-context'?: string;
  clusters?: { name: string; cluster?: ClusterEntry }[];
  users?: { name: string; user?: UserEntry }[];
  contexts?: { name: string; context?: { cluster?: string; user?: string; namespace?: string } }[];
}

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

function anchorPaths<Key extends string>(entry: { [K in Key]?: string } | undefined, keys: Key[], file: string): void {
  for (const key of keys) if (entry?.[key]) entry[key] = resolve(dirname(file), entry[key]);
}

function readFile(file: string): KubeconfigFile {
  try {
    // Pretty errors quote the line, which may hold a key.
    const config: KubeconfigFile = parse(readFileSync(file, 'utf8'), { prettyErrors: false, logLevel: 'error' }) ?? {};
    const lists = [config.clusters, config.users, config.contexts];
    if (lists.some((list) => list && !(Array.isArray(list) && list.every((entry) => entry?.name)))) {
      throw new Error('clusters, users and contexts must be lists of named entries');
    }
    for (const { cluster } of config.clusters ?? []) anchorPaths(cluster, ['certificate-authority'], file);
    for (const { user } of config.users ?? []) {
      anchorPaths(user, ['tokenFile', 'client-certificate', 'client-key'], file);
      if (user?.exec?.command?.includes('/')) anchorPaths(user.exec, ['command'], file);
    }
    return config;
  } catch (error) {
    throw new Refusal(
      'invalid',
      `Cannot read the kubeconfig ${file}: ${describeError(error)}. Check it with "kubectl config view".`,
    );
  }
}

/** As in kubectl, the first file to define a name wins. */
function merge(files: KubeconfigFile[], source: string): Kubeconfig {
  const contexts = files.flatMap((file) => file.contexts ?? []);
  const names = [...new Set(contexts.map(({ name }) => String(name)))];
  const current = files.find((file) => file['current-context'])?.['current-context'] ?? (names[1] ? '' : names[0]);
  const refuse = (problem: string): Refusal => new Refusal('invalid', `The kubeconfig ${source} ${problem}.`);
  if (names.length === 0) throw refuse('has no contexts. Set KUBECONFIG to a file that kubectl works with');
  if (!current || !names.includes(String(current))) {
    throw refuse(`has no usable current context. Run "kubectl config use-context" with one of: ${names.join(', ')}`);
  }
  const context = (name: string): KubeContext => {
    const entry = contexts.find((candidate) => String(candidate.name) === name)?.context;
    const cluster = files.flatMap((file) => file.clusters ?? []).find(({ name }) => name === entry?.cluster)?.cluster;
    const user = files.flatMap((file) => file.users ?? []).find(({ name }) => name === entry?.user);
    if (!cluster || !/^https?:\/\//.test(cluster.server) || !URL.canParse(cluster.server)) {
      throw refuse(`gives context "${name}" no cluster with a server address such as https://host:6443`);
    }
    if (
      cluster['proxy-url'] &&
      !(/^(https?|socks5h?):\/\//.test(cluster['proxy-url']) && URL.canParse(cluster['proxy-url']))
    ) {
      throw refuse(`gives context "${name}" a proxy-url that is not an http://, https:// or socks5:// address`);
    }
    if (entry?.user && !user) throw refuse(`does not define the user "${entry.user}" of context "${name}"`);
    return { name, namespace: entry?.namespace || 'default', cluster, user: user?.user ?? {} };
  };
  context(String(current));
  return { names, current: String(current), context };
}

function inCluster(host: string): Kubeconfig {
  const context: KubeContext = {
    name: 'in-cluster',
    namespace: readFileSync(`${SERVICE_ACCOUNT}/namespace`, 'utf8').trim(),
    cluster: {
      server: `https://${isIPv6(host) ? `[${host}]` : host}:${process.env.KUBERNETES_SERVICE_PORT ?? 443}`,
      'certificate-authority': `${SERVICE_ACCOUNT}/ca.crt`,
    },
    user: { tokenFile: `${SERVICE_ACCOUNT}/token` },
  };
  return { names: [context.name], current: context.name, context: () => context };
}

/** From the files in a KUBECONFIG value; without one, from ~/.kube/config or the pod's ServiceAccount. */
export function readKubeconfig(paths: string | undefined): Kubeconfig {
  const listed = (paths ?? '').split(delimiter).filter((path) => path.trim());
  const candidates = listed.map((path) => path.trim().replace(/^~(?=\/)/, homedir()));
  if (listed.length === 0) candidates.push(join(homedir(), '.kube', 'config'));
  const files = candidates.filter((file) => existsSync(file));
  if (files.length > 0) return merge(files.map(readFile), files.join(', '));
  const host = process.env.KUBERNETES_SERVICE_HOST;
  if (listed.length === 0 && host && existsSync(`${SERVICE_ACCOUNT}/token`)) return inCluster(host);
  throw new Refusal(
    'not_found',
    `There is no kubeconfig at ${candidates.join(' or ')}. Set KUBECONFIG to a file that kubectl works with, or run in a pod that mounts its ServiceAccount token.`,
  );
}
