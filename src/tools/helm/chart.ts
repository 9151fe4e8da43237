import { createHash } from 'node:crypto';
import { mkdtemp, readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { parse } from 'yaml';
import { Refusal } from '../../domain/errors.ts';
import type { Settings } from '../../domain/settings.ts';
import type { Helm } from './program.ts';
import type { PinnedChart } from './request.ts';

const MAX_ARCHIVE_BYTES = 5 * 1024 * 1024;

export function repositoryNames({ chartRepository }: Settings): string {
  return [...chartRepository.keys()].join(', ') || 'none';
}

/** Fetches `repository/name` from a listed repository. Where only one is listed, the name is enough. */
export async function pinChart(helm: Helm, reference: string, version: string | undefined): Promise<PinnedChart> {
  const settings = await helm.context.settings();
  const listed = [...settings.chartRepository.keys()];
  const [, repository = listed.length === 1 ? listed[0] : undefined, name] =
    reference.match(/^(?:([a-z0-9-]+)\/)?(\w[\w.-]*)$/i) ?? [];
  const url = settings.chartRepository.get(repository?.toLowerCase() ?? '')?.url;
  if (!repository || !name || !url) {
    throw new Refusal(
      'forbidden',
      `Give the chart as repository/name, from a repository that an admin listed: ${repositoryNames(settings)}.`,
    );
  }
  const destination = await mkdtemp(join(helm.folder, 'chart-'));
  const isOci = url.startsWith('oci:');
  await helm.run({
    verb: ['pull'],
    operands: [isOci ? `${url.replace(/\/$/, '')}/${name}` : name],
    flags: { destination, version, repo: isOci ? undefined : url },
  });
  const [file = ''] = await readdir(destination);
  const path = join(destination, file);
  if ((await stat(path)).size > MAX_ARCHIVE_BYTES) {
    throw new Refusal('invalid', `Chart ${name} is larger than 5 MiB. Run Helm by hand for it.`);
  }
  const [archive, about] = await Promise.all([readFile(path), helm.run({ verb: ['show', 'chart'], operands: [path] })]);
  return {
    repository: repository.toLowerCase(),
    url,
    name,
    version: parse(about, { schema: 'failsafe' }).version,
    digest: createHash('sha256').update(archive).digest('hex'),
    archive: archive.toString('base64'),
  };
}

export function requireListed({ chartRepository }: Settings, { repository, url }: PinnedChart): void {
  if (chartRepository.get(repository)?.url === url) return;
  throw new Refusal('forbidden', `An admin has removed or changed the chart repository ${repository}. Propose again.`);
}
