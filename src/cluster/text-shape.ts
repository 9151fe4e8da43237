/** Status codes and exit codes tell one failure from another, so they stay. */
const VARIABLE_PART =
  /((?:status|code|exit|HTTP\/[\d.]{1,3}"?)[ =:"]{1,3}\d{1,3}\b| [1-5]\d\d(?= |$))|\b[\da-f]{8}-[\da-f-]{27}\b|\b[a-zA-Z]{0,40}\d[a-zA-Z\d]*|-[b-df-hj-np-tv-xz]{5}\b/g;

/** Equal for two messages that differ only in times, counters, addresses and generated ids. */
export function shapeOf(message: string): string {
  return message.replace(VARIABLE_PART, (part, code) => code ?? (part[0] === '-' ? '-#' : '#'));
}
