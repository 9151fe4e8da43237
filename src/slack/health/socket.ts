import { WebClient } from '@slack/web-api';
import { describeError, Refusal } from '../../domain/errors.ts';
import { pause } from '../../domain/repeat.ts';
import { outageLogger } from '../../store/outage.ts';
import type { SlackLink } from '../../store/schema.ts';
import type { Slack } from '../context.ts';
import { receive } from '../inbox.ts';
import { boltLogger, SOCKET_CLIENT_OPTIONS, socketReceiver } from '../transport.ts';

/** Slack allows an app ten connections, which leaves room for a rolling update. */
const SLOTS = [1, 2, 3, 4, 5].map((number) => `slack-socket:${number}`);
const HELLO_WITHIN_MS = 20_000;
/** The client gives up on unanswered pings within seven seconds, so a connection that outlives this answers them. */
const PROBATION_MS = 7500;
const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 15_000;

export interface SocketOptions {
  appToken: string;
  apiUrl?: string;
  onLink(link: SlackLink): Promise<void>;
}

/** Holds one of the Socket Mode connections while a slot is free for it. */
class SocketHolder {
  private readonly report: (error: unknown) => void;
  /** Connections that failed or were lost since the last sound one. */
  private losses = 0;
  private started = false;

  constructor(
    private readonly slack: Slack,
    private readonly options: SocketOptions,
    private readonly onStarted: () => void,
  ) {
    this.report = outageLogger(slack.core.log, 'Could not open Socket Mode; trying again');
  }

  /** Rejects only if the very first try fails. */
  async run(): Promise<void> {
    const { core, shutdown } = this.slack;
    while (!shutdown.aborted) {
      await this.takeSlot().catch((error: unknown) => {
        if (!this.started) throw error;
        this.report(error);
      });
      await pause(core.timing.leaseMs / 10, shutdown);
    }
  }

  private async takeSlot(): Promise<void> {
    const { core, shutdown } = this.slack;
    for (const slot of SLOTS) {
      if (await core.leases.withLease(slot, ({ signal }) => this.stayConnected(AbortSignal.any([signal, shutdown])))) {
        return this.options.onLink('lost');
      }
    }
    if (!this.started) {
      // A wrong token should show now, not when this replica is needed.
      const { appToken, apiUrl: slackApiUrl } = this.options;
      const options = { ...SOCKET_CLIENT_OPTIONS, slackApiUrl, logger: boltLogger(core.log) };
      await new WebClient(appToken, options).apps.connections.open();
    }
    await this.announce('standby');
  }

  private async announce(link: SlackLink): Promise<void> {
    await this.options.onLink(link);
    this.started = true;
    this.onStarted();
  }

  private async stayConnected(stop: AbortSignal): Promise<void> {
    while (!stop.aborted) {
      const wasExpected = await this.connectUntilClosed(stop).catch((error: unknown) => {
        if (!this.started) throw error;
        this.report(error);
      });
      if (wasExpected || stop.aborted) continue;
      void this.options.onLink('lost');
      await pause(Math.min(LONGEST_PAUSE_MS, FIRST_PAUSE_MS * 2 ** this.losses++), stop);
    }
  }

  /** True if Slack asked for a new connection, as it does every few hours. */
  private async connectUntilClosed(stop: AbortSignal): Promise<boolean> {
    const { slack, options } = this;
    const { client } = socketReceiver(options.appToken, options.apiUrl, slack.core.log, (event) =>
      receive(slack, event),
    );
    const closed = new AbortController();
    const close = (): void => closed.abort();
    let refreshing = false;
    client.on('disconnected', close);
    client.on('ws_message', (data: unknown) => {
      refreshing ||= /"reason":\s*"(warning|refresh_requested)"/.test(String(data));
    });
    stop.addEventListener('abort', close);
    try {
      const opened = await Promise.race([client.start().then(() => true), pause(HELLO_WITHIN_MS, closed.signal)]);
      if (!opened && !stop.aborted) throw new Error('Slack did not greet the connection');
      if (this.losses > 0) await pause(PROBATION_MS, closed.signal);
      if (!closed.signal.aborted) {
        this.losses = 0;
        await this.announce('connected');
      }
      if (!closed.signal.aborted) await new Promise((resolve) => closed.signal.addEventListener('abort', resolve));
      return refreshing;
    } finally {
      stop.removeEventListener('abort', close);
      await client.disconnect();
    }
  }
}

/** Resolves once this replica is connected, or knows that five others are. `ended` follows the shutdown. */
export function holdSocket(slack: Slack, options: SocketOptions): Promise<{ ended: Promise<void> }> {
  return new Promise((resolve, reject) => {
    const ended: Promise<void> = new SocketHolder(slack, options, () => resolve({ ended }))
      .run()
      .catch((error: unknown) => {
        const cause = describeError(error ?? 'the connection closed');
        reject(new Refusal('invalid', `Could not open Socket Mode: ${cause}. Check SLACK_APP_TOKEN.`));
      });
  });
}
