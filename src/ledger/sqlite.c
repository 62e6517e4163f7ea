#include "ledger/sqlite.h"

#include <dlfcn.h>

enum { FIRST_VERSION_WITH_UPSERT = 3024000 };

bool igpu_sqlite_load(struct igpu_sqlite *sqlite) {
  if (sqlite->is_loaded)
    return true;
  void *library = dlopen(IGPU_SQLITE_LIBRARY, RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return false;
  bool has_all = true;
#define LOAD(name)                                                             \
  has_all &= (sqlite->name = dlsym(library, "sqlite3_" #name)) != NULL;
  IGPU_SQLITE_FUNCTIONS(LOAD)
  sqlite->is_loaded =
      has_all && sqlite->libversion_number() >= FIRST_VERSION_WITH_UPSERT;
  if (!sqlite->is_loaded)
    dlclose(library);
  return sqlite->is_loaded;
}
