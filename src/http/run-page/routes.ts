import { readFile } from 'node:fs/promises';
import { type Context, Hono } from 'hono';
import { etag } from 'hono/etag';
import { html } from 'hono/html';
import { secureHeaders } from 'hono/secure-headers';
import type { Core } from '../../agents/core.ts';
import { findAgent } from '../../agents/registry.ts';
import { loadBatch } from '../../approvals/batches.ts';
import { Refusal } from '../../domain/errors.ts';
import { packagePath } from '../../domain/package-path.ts';
import { opensRun } from '../../runs/links.ts';
import { proposalJson } from '../api/approvals.ts';
import { runJson } from '../api/runs.ts';
import { streamRun } from '../run-stream.ts';
import { LINK_CLOSED, type PageFacts } from './facts.ts';

type Html = ReturnType<typeof html>;

const ASSETS = { 'run-page.browser.js': 'text/javascript', 'run-styles.browser.css': 'text/css' };

/** Addresses are relative, for a public URL that has a path. */
function page(title: string, body: Html): Html {
  return html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="robots" content="noindex">
<title>${title} · Countersign</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="assets/run-styles.browser.css">
<body>${body}</body>
</html>`;
}

function notice(title: string, text: string): Html {
  return page(title, html`<main class="notice"><h1>${title}</h1><p>${text}</p></main>`);
}

export function runPageRoutes(core: Core): Hono {
  const opens = (c: Context): boolean =>
    opensRun(core, c.req.param('id') ?? '', Number(c.req.query('expires')), c.req.query('signature') ?? '');

  const routes = new Hono().use(
    secureHeaders({
      contentSecurityPolicy: {
        defaultSrc: ["'none'"],
        scriptSrc: ["'self'"],
        styleSrc: ["'self'"],
        connectSrc: ["'self'"],
        imgSrc: ['data:'],
        baseUri: ["'none'"],
        formAction: ["'none'"],
        frameAncestors: ["'none'"],
      },
      referrerPolicy: 'no-referrer',
      // That is for whoever terminates TLS to decide.
      strictTransportSecurity: false,
    }),
  );

  for (const [file, type] of Object.entries(ASSETS)) {
    routes.get(`/assets/${file}`, etag(), async (c) =>
      c.body(await readFile(packagePath('dist', 'browser', file), 'utf8'), 200, {
        'Content-Type': `${type}; charset=utf-8`,
        'Cache-Control': 'no-cache',
      }),
    );
  }

  routes.get('/:id', async (c) => {
    c.header('Cache-Control', 'no-store');
    if (!opens(c)) {
      const expired = Number(c.req.query('expires') || Infinity) <= Date.now();
      return c.html(notice(expired ? 'This link has expired' : 'This link is not valid', LINK_CLOSED), 403);
    }
    const batch = await loadBatch(core.db, c.req.param('id')).catch((error) => {
      if (!(error instanceof Refusal)) throw error;
    });
    if (!batch) return c.html(notice('This run is gone', 'Countersign no longer keeps it.'), 404);
    const { run, proposals } = batch;
    const name = (await findAgent(core.db, run.agent))?.spec.displayName ?? run.agent;
    const facts: PageFacts = { name, run: runJson(run), proposals: proposals.map(proposalJson) };
    const body = html`<div id="run" data-facts="${JSON.stringify(facts)}"></div>
<noscript>This page needs JavaScript.</noscript>
<script type="module" src="assets/run-page.browser.js"></script>`;
    return c.html(page(`${name} on ${run.cluster}`, body));
  });

  routes.get('/:id/stream', (c) => {
    if (!opens(c)) throw new Refusal('forbidden', `This link has expired or is not valid. ${LINK_CLOSED}`);
    return streamRun(core, c, c.req.param('id'), async () => opens(c));
  });
  return routes;
}
