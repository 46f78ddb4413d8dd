import { Failure } from '../../base/errors.ts';
import { SECOND } from '../../base/time.ts';
import { readDatabase } from '../backups/database.ts';
import { databaseOf, type EtcdPlaces } from '../etcd/data/inspect.ts';
import { localEtcd } from '../etcd/report.ts';

/** How far this server's data has come. An etcd that started without a quorum answers nobody, so then its file says. */
export async function readPosition(places: EtcdPlaces): Promise<{ revision: number }> {
  const found = await localEtcd(2 * SECOND)
    .then((etcd) => etcd.status())
    .catch(() => readDatabase(databaseOf(places)))
    .catch(() => undefined);
  if (!found) {
    throw new Failure(`${databaseOf(places)} is damaged`, {
      fix: 'Recover on another server, or run "holdfast restore FILE".',
    });
  }
  return { revision: found.revision };
}
