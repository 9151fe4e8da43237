const BINARY = { Ei: 2 ** 60, Pi: 2 ** 50, Ti: 2 ** 40, Gi: 2 ** 30, Mi: 2 ** 20, Ki: 2 ** 10 };
const EXPONENTS: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };
const QUANTITY = /^([+-]?(?:\d+(?:\.\d*)?|\.\d+))(?:([KMGTPE]i)|([numkMGTPE])|[eE]([+-]?\d+))?$/;

/** Bytes, cores or a count, from a quantity such as `128Mi` or `250m`; undefined if it is not one. */
export function parseQuantity(quantity: string | number | undefined): number | undefined {
  const [, amount, binary, decimal, exponent] = QUANTITY.exec(String(quantity).trim()) ?? [];
  if (amount === undefined) return undefined;
  if (binary) return Number(amount) * BINARY[binary as keyof typeof BINARY];
  return Number(`${amount}e${decimal ? EXPONENTS[decimal] : (exponent ?? 0)}`);
}

/** A valid quantity in the largest unit that is exact; from 1Mi up, rounded up to whole Mi. */
export function formatBytes(bytes: number): string {
  const whole = bytes > BINARY.Mi ? Math.ceil(bytes / BINARY.Mi) * BINARY.Mi : Math.ceil(bytes);
  const [unit, size] = Object.entries(BINARY).find(([, size]) => whole > 0 && whole % size === 0) ?? ['', 1];
  return `${whole / size}${unit}`;
}

/** `2` or `250m` */
export function formatCores(cores: number): string {
  const millis = Math.round(cores * 1000);
  return millis % 1000 === 0 ? String(millis / 1000) : `${millis}m`;
}

/** In the unit usual for a resource, such as `memory`, `requests.cpu` or `pods`. */
export function formatQuantity(amount: number, resource: string): string {
  return /memory|storage|hugepages/.test(resource) ? formatBytes(amount) : formatCores(amount);
}
