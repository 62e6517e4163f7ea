/* SQLite's library, loaded at first need so that a collectd without a ledger
 * does not map it. Other plugins may use it too, so it is never configured,
 * shut down or unloaded. */
#ifndef IGPU_LEDGER_SQLITE_H
#define IGPU_LEDGER_SQLITE_H

#include "base/base.h"

#include <sqlite3.h>

#define IGPU_SQLITE_LIBRARY "libsqlite3.so.0"

/* clang-format off */
#define IGPU_SQLITE_FUNCTIONS(each)                                            \
  each(bind_double) each(bind_int64) each(bind_text) each(busy_timeout)        \
  each(close) each(column_double) each(column_int64) each(column_text)         \
  each(db_config) each(exec) each(finalize) each(libversion_number)            \
  each(open_v2) each(prepare_v2) each(reset) each(step) each(system_errno)
/* clang-format on */

struct igpu_sqlite {
#define IGPU_SQLITE_FIELD(name) __typeof__(sqlite3_##name) *(name);
  IGPU_SQLITE_FUNCTIONS(IGPU_SQLITE_FIELD)
  bool is_loaded;
};

/* Fills a zeroed table. False if the library is missing, or older than 3.24. */
bool igpu_sqlite_load(struct igpu_sqlite *sqlite);

#endif
