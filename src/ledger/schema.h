/* The ledger's file, which the plugin writes and the command reads. Users keep
 * these files: a change needs a new version, and a migration. */
#ifndef IGPU_LEDGER_SCHEMA_H
#define IGPU_LEDGER_SCHEMA_H

#define IGPU_LEDGER_APPLICATION_ID 0x49475055 /* "IGPU" */
#define IGPU_LEDGER_VERSION 1                 /* SQLite's user_version */

/* Beside the ledger, with these after its name. The plugin holds an exclusive
 * flock on the first while it keeps the ledger. Whoever makes the second asks
 * it to write all use until now, after which it removes that file. */
#define IGPU_LEDGER_LOCK_SUFFIX "-lock"
#define IGPU_LEDGER_SYNC_SUFFIX "-sync"

/* A damaged ledger gets this after its name, and the first free number from 1.
 */
#define IGPU_LEDGER_DAMAGED_SUFFIX ".damaged-"

/* The kind of the rows for what no client accounts for. Their name is "". */
#define IGPU_LEDGER_UNATTRIBUTED "unattributed"

/* `ledger` has one row. Its id is random, and tells copies of one file.
 *
 * In `usage`, `hour` is the hour's start in seconds since 1970, `gpu` a PCI
 * address, and `kind` a word of ClientsBy. A name can be any bytes but NUL,
 * and is "" for the clients that have no owner of that kind. What was not
 * measured is NULL.
 *
 * `gpus` and `marks` say how far each client has been charged. */
#define IGPU_LEDGER_SCHEMA                                                     \
  "CREATE TABLE ledger (id TEXT NOT NULL, written INTEGER NOT NULL);"          \
  "CREATE TABLE usage (kind TEXT NOT NULL, name TEXT NOT NULL,"                \
  " hour INTEGER NOT NULL, gpu TEXT NOT NULL, held_s REAL, used_s REAL,"       \
  " joules REAL, peak_memory_bytes INTEGER,"                                   \
  " PRIMARY KEY (kind, name, hour, gpu)) WITHOUT ROWID;"                       \
  "CREATE TABLE gpus (gpu TEXT PRIMARY KEY, boot_id TEXT NOT NULL,"            \
  " binding INTEGER NOT NULL, until_ns INTEGER NOT NULL,"                      \
  " has_ended INTEGER NOT NULL) WITHOUT ROWID;"                                \
  "CREATE TABLE marks (gpu TEXT NOT NULL, client INTEGER NOT NULL,"            \
  " class TEXT NOT NULL, busy INTEGER NOT NULL, advance_s REAL NOT NULL,"      \
  " is_guess INTEGER NOT NULL, engines INTEGER NOT NULL,"                      \
  " PRIMARY KEY (gpu, client, class)) WITHOUT ROWID;"

#endif
