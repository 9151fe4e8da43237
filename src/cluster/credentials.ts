import { readFile } from 'node:fs/promises';
import type { RequestOptions } from 'node:https';
import type { Authenticator } from '@kubernetes/client-node/dist/auth.js';
import { ExecAuth } from '@kubernetes/client-node/dist/exec_auth.js';
import type { KubeContext, UserEntry } from './kubeconfig.ts';

export type Authentication = RequestOptions & { headers: Record<string, string | string[]> };

/** Long enough for a burst of reads to share one run of a plugin. */
const REUSE_MS = 10_000;

async function fileOrData(file: string | undefined, data: string | undefined): Promise<Buffer | undefined> {
  if (data) return Buffer.from(data, 'base64');
  return file ? readFile(file) : undefined;
}

async function authenticatorFor(user: UserEntry): Promise<Authenticator> {
  const provider = user['auth-provider']?.name;
  if (user.exec) return new ExecAuth();
  if (provider !== 'oidc') throw new Error(`the "${provider}" auth-provider is retired; use its exec plugin instead`);
  const { OpenIDConnectAuth } = await import('@kubernetes/client-node/dist/oidc_auth.js');
  return new OpenIDConnectAuth();
}

function withExecInfo(exec: NonNullable<UserEntry['exec']>): UserEntry['exec'] {
  const value = JSON.stringify({ apiVersion: exec.apiVersion, kind: 'ExecCredential', spec: { interactive: false } });
  return { ...exec, env: [...(exec.env ?? []), { name: 'KUBERNETES_EXEC_INFO', value }] };
}

/** A context's certificates and tokens, read again and again because they rotate. */
export class Credentials {
  private recent: { at: number; value: Promise<Authentication> } | undefined;
  private authenticator: Authenticator | undefined;

  constructor(private readonly context: KubeContext) {}

  get({ fresh }: { fresh: boolean }): Promise<Authentication> {
    if (fresh || !this.recent || Date.now() - this.recent.at > REUSE_MS) {
      const value = this.read().catch((cause) => {
        this.recent = undefined;
        throw new Error('its credentials could not be read', { cause });
      });
      this.recent = { at: Date.now(), value };
    }
    return this.recent.value;
  }

  /** The API server refused these, whatever their expiry time says. */
  async reject(refused: Authentication): Promise<void> {
    const recent = this.recent;
    if ((await recent?.value.catch(() => undefined)) !== refused || recent !== this.recent) return;
    this.recent = undefined;
    this.authenticator = undefined;
  }

  private async read(): Promise<Authentication> {
    const { name, cluster, user } = this.context;
    const token = user.tokenFile ? await readFile(user.tokenFile, 'utf8') : user.token;
    const options: Authentication = {
      ca: await fileOrData(cluster['certificate-authority'], cluster['certificate-authority-data']),
      cert: await fileOrData(user['client-certificate'], user['client-certificate-data']),
      key: await fileOrData(user['client-key'], user['client-key-data']),
      rejectUnauthorized: cluster['insecure-skip-tls-verify'] !== true,
      headers: {},
    };
    if (cluster['tls-server-name']) options.servername = cluster['tls-server-name'];
    if (user.username) options.auth = `${user.username}:${user.password}`;
    if (user.as) options.headers['Impersonate-User'] = user.as;
    if (user['as-groups']) options.headers['Impersonate-Group'] = user['as-groups'];
    if (token) {
      options.headers.Authorization = `Bearer ${String(token).trim()}`;
    } else if (user.exec || user['auth-provider']) {
      this.authenticator ??= await authenticatorFor(user);
      const exec = user.exec && withExecInfo(user.exec);
      await this.authenticator.applyAuthentication({ name, exec, authProvider: user['auth-provider'] }, options);
    }
    return options;
  }
}
