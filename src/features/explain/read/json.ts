/** The fields that hold the text in journald's JSON and in Docker's json-file logs. */
const WRAPPED = /"(?:MESSAGE|log)" ?: ?["[]/;

function textOf(value: unknown): string | undefined {
  // journald writes a message with control characters as an array of bytes.
  if (Array.isArray(value)) {
    return typeof value[0] === 'number' ? Buffer.from(value).toString() : value.join(' ');
  }
  return typeof value === 'string' ? value : undefined;
}

/**
 * Rewrites a journald or Docker JSON record as the text line it stands for, so that its other fields, such as the
 * command line, are not taken for the message. Any other line gives undefined.
 */
export function unwrapJson(text: string): string | undefined {
  if (!WRAPPED.test(text)) {
    return undefined;
  }
  let record: Record<string, unknown>;
  try {
    record = JSON.parse(text) as Record<string, unknown>;
  } catch {
    // A cut or fused record is still searched, as plain text.
    return undefined;
  }
  const message = textOf(record.MESSAGE);
  if (message === undefined) {
    return typeof record.log === 'string' ? `${textOf(record.time) ?? ''} ${record.log.trimEnd()}` : undefined;
  }
  const time = new Date(Number(textOf(record.__REALTIME_TIMESTAMP)) / 1000);
  const stamp = Number.isNaN(time.getTime()) ? '[0.000]' : time.toISOString();
  const program = textOf(record.SYSLOG_IDENTIFIER) ?? textOf(record._COMM) ?? 'unknown';
  const pid = textOf(record._PID);
  return `${stamp} ${textOf(record._HOSTNAME) ?? 'localhost'} ${program}${pid ? `[${pid}]` : ''}: ${message}`;
}
