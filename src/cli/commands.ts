import { type Command, InvalidArgumentError } from 'commander';
import { loadEnvFile } from './env-file.ts';

function wholeNumber(min: number, max: number): (typed: string) => number {
  return (typed) => {
    if (/^\d+$/.test(typed.trim()) && Number(typed) >= min && Number(typed) <= max) return Number(typed);
    throw new InvalidArgumentError(`Give a whole number from ${min} to ${max}.`);
  };
}

/** A command that reads its settings from the environment and .env. */
function configured(parent: Command, usage: string, description: string): Command {
  return parent.command(usage).description(description).hook('preAction', loadEnvFile);
}

/** The commands that need no running server. Each imports its code when it is called, so that all start fast. */
export function addLocalCommands(program: Command): void {
  configured(program, 'start', 'serve Slack, the API and the run page').action(async () =>
    (await import('./start.ts')).start(),
  );

  program
    .command('scan')
    .description("run the detectors once against the kubeconfig's cluster")
    .option('-n, --namespace <name>', 'one namespace instead of all')
    .option('--grace <duration>', 'how long a problem must have lasted, such as 0s or 5m')
    .option('--context <name>', 'a kubeconfig context instead of the current one')
    .option('--json', 'print JSON')
    .action(async (options) => {
      process.exitCode = await (await import('./scan.ts')).scan(options);
    });
}
