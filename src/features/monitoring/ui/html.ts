import { type ComponentChildren, h, type VNode } from 'preact';
import type { Tone } from './assess.ts';

/** Preact escapes every text, wherever it came from. */
export function element(tag: string, className: string | undefined, ...children: ComponentChildren[]): VNode {
  return h(tag, { class: className }, ...children) as VNode;
}

/** Always a word as well as a colour. */
export function badge(tone: Tone, text: string): ComponentChildren {
  return [element('span', `badge ${tone}`, text), ' '];
}

export function tableHead(titles: readonly string[]): VNode {
  const cells = titles.map((title) => h('th', { scope: 'col' }, title));
  return element('thead', undefined, element('tr', undefined, cells));
}

/** In place of a table's rows, or after them. */
export function tableNote(text: string): VNode {
  return element('tfoot', undefined, element('tr', undefined, h('td', { colSpan: 5, class: 'quiet' }, text)));
}
