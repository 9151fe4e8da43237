import fc from 'fast-check';
import { expect, it } from 'vitest';
import { createCipher } from '../../../src/store/cipher.ts';

const cipher = createCipher('a'.repeat(32));
const other = createCipher('b'.repeat(32));

it('gives back the exact JSON text', () => {
  const values = fc.oneof(fc.jsonValue({ stringUnit: 'binary' }), fc.constantFrom('\0', '\ud800', '123'));
  fc.assert(
    fc.property(values, (value) => JSON.stringify(cipher.open(cipher.seal(value))) === JSON.stringify(value)),
    { seed: 1 },
  );
});

it('never seals a value the same way twice', () => {
  expect(cipher.seal('token')).not.toBe(cipher.seal('token'));
});

it('rejects another key, an altered or cut value, and an unknown version', () => {
  const sealed = cipher.seal({ token: 'value' });
  const altered = sealed.slice(0, 24) + (sealed[24] === 'A' ? 'B' : 'A') + sealed.slice(25);
  expect(() => other.open(sealed)).toThrow('could not be decrypted');
  expect(() => cipher.open(altered)).toThrow('could not be decrypted');
  expect(() => cipher.open(sealed.slice(0, 10))).toThrow('could not be decrypted');
  expect(() => cipher.open(sealed.replace('v1', 'v2'))).toThrow('format this release knows');
});

it('signs by key and text', () => {
  expect(cipher.sign('a')).toBe(createCipher('a'.repeat(32)).sign('a'));
  expect(new Set([cipher.sign('a'), cipher.sign('b'), other.sign('a')]).size).toBe(3);
});
