const BEGIN = '# BEGIN holdfast MachineConfig';
const END = '# END holdfast MachineConfig';

/**
 * Sets holdfast's block in a file that also holds other people's lines. No lines means no block.
 * The rest stays byte for byte, and a block whose end mark is gone costs only its first mark.
 */
export function withBlock(bytes: Buffer, lines: readonly string[]): Buffer {
  const text = bytes.toString('latin1');
  const block = lines.length > 0 ? Buffer.from([BEGIN, ...lines, END, ''].join('\n')).toString('latin1') : '';
  const end = text.indexOf(END);
  const start = end === -1 ? -1 : text.lastIndexOf(BEGIN, end);
  const strayMarks = new RegExp(`^(${BEGIN}|${END})\r?\n?`, 'gm');
  const before = (start === -1 ? text : text.slice(0, start)).replace(strayMarks, '');
  const after = start === -1 ? '' : text.slice(end).replace(strayMarks, '');
  const lineBreak = block && before && !before.endsWith('\n') ? '\n' : '';
  return Buffer.from(before + lineBreak + block + after, 'latin1');
}
