import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { joinInstruction, splitInstruction } from '../../../src/slack/home/agents/instruction.ts';

const piece = fc.oneof(
  fc.constantFrom(' ', '\n', '\r\n', '\n\n  ', '\t', '\u00a0', '🙂', 'pod', 'Check the logs. '),
  fc.tuple(fc.constantFrom('x', '🙂', ' ', 'a b', 'line\n'), fc.nat(3200)).map(([text, times]) => text.repeat(times)),
);
const instructions = fc
  .array(piece, { minLength: 1, maxLength: 30 })
  .map((pieces) =>
    pieces
      .join('')
      .slice(0, 8000)
      .replace(/[\ud800-\udbff]$/, ''),
  )
  .filter((text) => /\S/.test(text));
const throughSlack = (text: string) => text.replaceAll('\r\n', '\n').trim();

describe('an instruction over three inputs', () => {
  it('fits them, splits no character, and comes back identical though Slack trims', () => {
    fc.assert(
      fc.property(instructions, (instruction) => {
        const { parts } = splitInstruction(instruction);
        expect(parts.map((part) => part.length <= 3000 && !/\p{Cs}/u.test(part))).toEqual([true, true, true]);
        expect(joinInstruction(instruction, parts.map(throughSlack))).toBe(instruction);
      }),
      { seed: 7, numRuns: 500 },
    );
  });

  it('changes only where it was edited', () => {
    const instruction = `  ${Array.from({ length: 250 }, (_, n) => `Rule ${n}: look before acting.`).join('\n\n')}\n`;
    const typed = splitInstruction(instruction).parts.map((part) => part.replace('Rule 120:', 'Law 120:'));
    expect(joinInstruction(instruction, typed)).toBe(instruction.replace('Rule 120:', 'Law 120:'));
  });

  it('runs on from a full input, and otherwise starts a line', () => {
    const pasted = ['a'.repeat(3000), 'b'.repeat(3000), 'c'.repeat(2000)];
    expect(joinInstruction('', pasted)).toBe(pasted.join(''));
    expect(joinInstruction('old\n'.repeat(2000), pasted)).toBe(pasted.join(''));
    expect(joinInstruction('First.', ['First.', '', 'Third.'])).toBe('First.\nThird.');
  });
});
