import * as z from 'zod';

/** A part that serves applications, such as storage. It has a line in `status` and a check in `validate`. */
export const addOnSchema = z.object({
  /** Names the line and the check. The ids of its problems begin with this and a dash. */
  id: z.string(),
  /** "on", "off" by the config, or "aside" for another that is installed. */
  state: z.string(),
  summary: z.string(),
});

export interface AddOnState extends Readonly<z.output<typeof addOnSchema>> {
  readonly state: 'on' | 'off' | 'aside';
}
