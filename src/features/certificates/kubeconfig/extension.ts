// A kubeconfig names one address, which is of no use while the API is down. So it also lists the servers' own, in an
// extension, which kubectl keeps and does not read.
import * as z from 'zod';

const NAME = 'holdfast.dev/servers';

export const extensionSchema = z.object({
  name: z.literal(NAME),
  extension: z.object({ addresses: z.array(z.string()) }),
});

export function serversExtension(addresses: string[]): z.output<typeof extensionSchema> {
  return { name: NAME, extension: { addresses } };
}

export function serversIn(extensions: readonly unknown[] = []): string[] {
  return extensions.flatMap((each) => extensionSchema.safeParse(each).data?.extension.addresses ?? []);
}
