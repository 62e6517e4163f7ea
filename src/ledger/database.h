/* The ledger's SQL. A connection lasts for one write: so a file that was
 * deleted or replaced is noticed, and SQLite's memory is given back. The errors
 * are those of folder.h. */
#ifndef IGPU_LEDGER_DATABASE_H
#define IGPU_LEDGER_DATABASE_H

#include "ledger/batch.h"
#include "ledger/sqlite.h"

/* It starts zeroed. */
struct igpu_ledger_database {
  struct igpu_sqlite sqlite;
  char boot_id[48]; /* "" if it cannot be read */
  sqlite3 *connection;
  bool is_empty;
  int code; /* the connection's first failure, after which it does nothing */
};

/* Close it even if this fails. The file must exist, and may be empty. */
int igpu_ledger_database_open(struct igpu_ledger_database *database,
                              const char *path);

/* Adds the file's GPUs. Those of another boot have no time and no marks. */
int igpu_ledger_database_read(struct igpu_ledger_database *database,
                              struct igpu_ledger_batch *past);

/* Deletes the rows that are older than `days`. */
int igpu_ledger_database_prune(struct igpu_ledger_database *database,
                               unsigned days);

/* Writes all of the batch or none, and makes the tables of an empty file. */
int igpu_ledger_database_write(struct igpu_ledger_database *database,
                               const struct igpu_ledger_batch *batch,
                               bool has_ended);

void igpu_ledger_database_close(struct igpu_ledger_database *database);

#endif
