import { Ajv, type ErrorObject, type Options } from 'ajv';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { RE2JS } from 're2js';
import { describeError, Refusal } from '../../domain/errors.ts';
import type { ToolDefinition } from '../../domain/tool-server.ts';

const MAX_PROBLEMS = 10;

/** A server's pattern runs in linear time. One that cannot (look-around) is left for the server to check. */
function linearRegExp(pattern: string): { test(text: string): boolean; toString(): string } {
  try {
    const compiled = RE2JS.compile(RE2JS.translateRegExp(pattern));
    return { test: (text) => compiled.matcher(text).find(), toString: () => pattern };
  } catch {
    return { test: () => true, toString: () => pattern };
  }
}

const OPTIONS: Options = {
  strict: false,
  allErrors: true,
  logger: false,
  validateFormats: false,
  code: { regExp: Object.assign(linearRegExp, { code: 'linearRegExp' }) },
};

const metaChecker = new Ajv2020(OPTIONS);

function hasPortableKeys(schema: unknown): boolean {
  if (typeof schema !== 'object' || schema === null) return true;
  const { properties } = schema as { properties?: object };
  const named = Object.keys(properties ?? {}).every((key) => /^[\w.-]{1,64}$/.test(key));
  return named && Object.values(schema).every(hasPortableKeys);
}

/** Whether the model API takes this schema. It fails a whole request over one that it does not. */
export function isPortable({ inputSchema }: ToolDefinition): boolean {
  const { $schema, ...schema } = inputSchema;
  return (
    schema.type === 'object' &&
    !['oneOf', 'anyOf', 'allOf', 'not', 'enum'].some((keyword) => keyword in schema) &&
    !/"\$(ref|id|dynamicRef)":/.test(JSON.stringify(schema)) &&
    hasPortableKeys(schema) &&
    metaChecker.validateSchema(schema) === true
  );
}

function describeProblem({ instancePath, message, params }: ErrorObject): string {
  const detail = params.additionalProperty ?? params.allowedValues;
  return `arguments${instancePath} ${message}${detail === undefined ? '' : `: ${JSON.stringify(detail)}`}`;
}

/** Refuses arguments that the tool's own schema rules out. */
export function checkArguments({ name, inputSchema }: ToolDefinition, given: unknown): void {
  const { $schema, $async, ...schema } = inputSchema;
  const Checker = /draft-0\d/.test(String($schema)) ? Ajv : Ajv2020;
  let problems: ErrorObject[];
  try {
    // A checker of its own, so that no server's `$id` meets another's.
    const check = new Checker({ ...OPTIONS, meta: false, validateSchema: false }).compile(schema);
    problems = check(given) ? [] : (check.errors ?? []);
  } catch (error) {
    throw new Refusal('invalid', `${name} cannot be used, because its schema is not valid: ${describeError(error)}`);
  }
  if (problems.length > 0)
    throw new Refusal('invalid', problems.slice(0, MAX_PROBLEMS).map(describeProblem).join('\n'));
}
