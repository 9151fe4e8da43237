import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { packagePath } from '../domain/package-path.ts';

export function slackManifest(): { oauth_config: { scopes: { bot: string[] } } } {
  return parse(readFileSync(packagePath('manifests', 'slack-app.yaml'), 'utf8'));
}
