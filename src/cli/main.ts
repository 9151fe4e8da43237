#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { Command, CommanderError } from 'commander';
import { packagePath } from '../domain/package-path.ts';
import { addAgentCommands, addApprovalCommands, addLocalCommands, addReportCommands } from './commands.ts';
import { EXIT, exitCodeOf } from './exit.ts';
import { note } from './terminal.ts';

const { version, description } = JSON.parse(readFileSync(packagePath('package.json'), 'utf8'));
const program = new Command('countersign').description(description).version(version).exitOverride();
addLocalCommands(program);
addAgentCommands(program);
addApprovalCommands(program);
addReportCommands(program);

// A reader such as `head` has seen enough.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
  process.exit();
});

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? EXIT.ok : EXIT.invalid;
  } else {
    process.exitCode = exitCodeOf(error);
    if (process.exitCode === undefined) throw error;
    note((error as Error).message);
  }
}
