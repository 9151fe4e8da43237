#!/usr/bin/env node
import { Command } from 'commander';

const program = new Command('countersign');
await program.parseAsync();
