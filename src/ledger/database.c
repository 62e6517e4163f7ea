#include "ledger/database.h"

#include "ledger/folder.h"
#include "ledger/schema.h"
#include "linux/files.h"

#include <stdarg.h>

enum { BUSY_TIMEOUT_MS = 2000, DAY_S = 86400 };

#define QUOTED(text) #text
#define NUMBER(macro) QUOTED(macro)

/* clang-format off */
static const char create_sql[] =
    "PRAGMA application_id = " NUMBER(IGPU_LEDGER_APPLICATION_ID) ";"
    "PRAGMA user_version = " NUMBER(IGPU_LEDGER_VERSION) ";"
    IGPU_LEDGER_SCHEMA
    "INSERT INTO ledger VALUES (lower(hex(randomblob(16))), 0)";

/* A sum or a maximum with NULL is NULL. */
#define MERGED(column, both)                                                   \
  #column " = coalesce(" both ", " #column ", excluded." #column ")"
#define SUM(column) MERGED(column, #column " + excluded." #column)
#define PEAK(column) MERGED(column, "max(" #column ", excluded." #column ")")
static const char add_sql[] =
    "INSERT INTO usage VALUES (?, ?, ?, ?, ?, ?, ?, CAST(? AS INTEGER))"
    " ON CONFLICT (kind, name, hour, gpu) DO UPDATE SET "
    SUM(held_s) "," SUM(used_s) "," SUM(joules) "," PEAK(peak_memory_bytes);
/* clang-format on */

/* A clock that leaps ahead must not empty the ledger. So the date is taken to
 * be at most a day after the 25th latest hour that has rows. */
static const char prune_sql[] =
    "DELETE FROM usage WHERE hour + 3600 <= min(?, 86400 +"
    " (SELECT DISTINCT hour FROM usage ORDER BY hour DESC LIMIT 1 OFFSET 24))"
    " - ?";

static int to_errno(const struct igpu_ledger_database *self, int result) {
  switch (result) {
  case SQLITE_OK:
  case SQLITE_ROW:
  case SQLITE_DONE:
    return 0;
  case SQLITE_CORRUPT:
  case SQLITE_NOTADB:
  case SQLITE_ERROR: /* a table or a column is missing */
    return IGPU_LEDGER_DAMAGED;
  case SQLITE_BUSY:
    return IGPU_LEDGER_LOCKED;
  case SQLITE_FULL:
    return -ENOSPC;
  case SQLITE_READONLY:
    return -EACCES;
  case SQLITE_NOMEM:
    return -ENOMEM;
  default: {
    const int cause = self->sqlite.system_errno(self->connection);
    return cause > 0 ? -cause : -EIO;
  }
  }
}

static void check(struct igpu_ledger_database *self, int result) {
  if (self->code == 0)
    self->code = to_errno(self, result);
}

static void execute(struct igpu_ledger_database *self, const char *sql) {
  if (self->code == 0)
    check(self, self->sqlite.exec(self->connection, sql, NULL, NULL, NULL));
}

static sqlite3_stmt *prepare(struct igpu_ledger_database *self,
                             const char *sql) {
  sqlite3_stmt *statement = NULL;
  if (self->code == 0)
    check(self,
          self->sqlite.prepare_v2(self->connection, sql, -1, &statement, NULL));
  return statement;
}

static bool has_row(struct igpu_ledger_database *self,
                    sqlite3_stmt *statement) {
  const int result = self->code ? SQLITE_DONE : self->sqlite.step(statement);
  check(self, result);
  return result == SQLITE_ROW;
}

/* `types` has a letter for each value: t for text, i for int64_t and d for a
 * double, of which SQLite stores NaN as NULL. */
static void run(struct igpu_ledger_database *self, sqlite3_stmt *statement,
                const char *types, ...) {
  const struct igpu_sqlite *sqlite = &self->sqlite;
  va_list values;
  va_start(values, types);
  for (int i = 1; self->code == 0 && *types; i++, types++)
    if (*types == 't')
      check(self, sqlite->bind_text(statement, i, va_arg(values, const char *),
                                    -1, SQLITE_STATIC));
    else if (*types == 'i')
      check(self, sqlite->bind_int64(statement, i, va_arg(values, int64_t)));
    else
      check(self, sqlite->bind_double(statement, i, va_arg(values, double)));
  va_end(values);
  has_row(self, statement);
  sqlite->reset(statement);
}

#define RUN_ONCE(self, sql, ...)                                               \
  do {                                                                         \
    sqlite3_stmt *once = prepare(self, sql);                                   \
    run(self, once, __VA_ARGS__);                                              \
    (self)->sqlite.finalize(once);                                             \
  } while (0)

static int64_t ask(struct igpu_ledger_database *self, const char *sql) {
  sqlite3_stmt *query = prepare(self, sql);
  const int64_t number =
      has_row(self, query) ? self->sqlite.column_int64(query, 0) : 0;
  self->sqlite.finalize(query);
  return number;
}

static int64_t wall_clock_s(void) {
  return (int64_t)(igpu_clock_ns(CLOCK_REALTIME) / IGPU_NS_PER_S);
}

/* SQLite would read the missing end of the last page as zeros. But a user may
 * have switched to a write-ahead log, which holds pages that the file lacks. */
static bool is_cut(struct igpu_ledger_database *self, const char *path,
                   int64_t bytes) {
  struct stat status;
  return stat(path, &status) == 0 && status.st_size < bytes &&
         ask(self, "SELECT journal_mode != 'wal' FROM pragma_journal_mode");
}

int igpu_ledger_database_open(struct igpu_ledger_database *self,
                              const char *path) {
  const struct igpu_sqlite *sqlite = &self->sqlite;
  if (!igpu_sqlite_load(&self->sqlite))
    return IGPU_LEDGER_NO_LIBRARY;
  if (!*self->boot_id &&
      igpu_file_text(NULL, self->boot_id, sizeof self->boot_id,
                     "/proc/sys/kernel/random/boot_id") < 0)
    *self->boot_id = '\0';
  self->code = 0;
  check(self, sqlite->open_v2(path, &self->connection,
                              SQLITE_OPEN_READWRITE | SQLITE_OPEN_PRIVATECACHE,
                              NULL));
  if (self->code < 0)
    return self->code;
  sqlite->db_config(self->connection, SQLITE_DBCONFIG_LOOKASIDE, NULL, 0, 0);
  sqlite->busy_timeout(self->connection, BUSY_TIMEOUT_MS);
  execute(self, "PRAGMA cache_size = 20; PRAGMA temp_store = MEMORY;"
                "PRAGMA synchronous = FULL; PRAGMA cell_size_check = ON");
  execute(self, "BEGIN"); /* no VACUUM shrinks it between count and stat */
  const int64_t bytes =
      ask(self, "PRAGMA page_count") * ask(self, "PRAGMA page_size");
  self->is_empty = bytes == 0;
  if (is_cut(self, path, bytes))
    self->code = IGPU_LEDGER_DAMAGED;
  execute(self, "COMMIT");
  return self->code;
}

static const char *text_at(const struct igpu_ledger_database *self,
                           sqlite3_stmt *row, int column) {
  return (const char *)self->sqlite.column_text(row, column);
}

static bool read_mark(const struct igpu_ledger_database *self,
                      sqlite3_stmt *row, struct igpu_ledger_marks *marks) {
  const char *class_name = text_at(self, row, 5);
  if (!class_name || !IGPU_ARRAY_RESERVE(marks, marks->count + 1))
    return false;
  for (enum igpu_class class = 0; class < IGPU_CLASS_COUNT; class ++)
    if (strcmp(class_name, igpu_class_names[class]) == 0)
      marks->items[marks->count++] = (struct igpu_ledger_mark){
          .class = class,
          .client = (uint64_t)self->sqlite.column_int64(row, 6),
          .busy = (uint64_t)self->sqlite.column_int64(row, 7),
          .advance_s = self->sqlite.column_double(row, 8),
          .is_guess = self->sqlite.column_int64(row, 9) != 0,
          .engines = (unsigned)self->sqlite.column_int64(row, 10)};
  return true;
}

/* False if memory is short. */
static bool read_row(const struct igpu_ledger_database *self, sqlite3_stmt *row,
                     struct igpu_ledger_batch *past) {
  const char *address = text_at(self, row, 0), *boot_id = text_at(self, row, 1);
  struct igpu_ledger_gpu *gpu =
      address && boot_id ? igpu_ledger_batch_get(past, address) : NULL;
  if (!gpu)
    return false;
  gpu->has_ended = self->sqlite.column_int64(row, 2) != 0;
  if (!*boot_id || strcmp(boot_id, self->boot_id) != 0)
    return true;
  gpu->binding = (uint64_t)self->sqlite.column_int64(row, 3);
  gpu->until_ns = (uint64_t)self->sqlite.column_int64(row, 4);
  return read_mark(self, row, &gpu->marks);
}

int igpu_ledger_database_read(struct igpu_ledger_database *self,
                              struct igpu_ledger_batch *past) {
  if (self->is_empty)
    return self->code;
  sqlite3_stmt *query = prepare(
      self,
      "SELECT ifnull(gpu, ''), ifnull(boot_id, ''), has_ended, binding,"
      " until_ns, ifnull(class, ''), client, busy, advance_s, is_guess, engines"
      " FROM gpus LEFT JOIN marks USING (gpu)");
  while (has_row(self, query))
    if (!read_row(self, query, past))
      self->code = -ENOMEM;
  self->sqlite.finalize(query);
  return self->code;
}

int igpu_ledger_database_prune(struct igpu_ledger_database *self,
                               unsigned days) {
  if (!self->is_empty)
    RUN_ONCE(self, prune_sql, "ii", wall_clock_s(), (int64_t)days * DAY_S);
  return self->code;
}

static void write_rows(struct igpu_ledger_database *self,
                       const struct igpu_ledger_gpu *gpu) {
  sqlite3_stmt *add = prepare(self, add_sql);
  for (size_t i = 0; i < gpu->rows.count; i++) {
    const struct igpu_ledger_row *row = &gpu->rows.items[i];
    if (!igpu_ledger_row_is_empty(row))
      run(self, add, "ttitdddd",
          row->kind == IGPU_SCOPE_DEVICE ? IGPU_LEDGER_UNATTRIBUTED
                                         : igpu_scope_names[row->kind],
          row->name, row->hour, gpu->address, row->held_s, row->used_s,
          row->joules, row->peak_memory_bytes);
  }
  self->sqlite.finalize(add);
}

static void write_marks(struct igpu_ledger_database *self,
                        const struct igpu_ledger_gpu *gpu, bool has_ended) {
  RUN_ONCE(self, "REPLACE INTO gpus VALUES (?, ?, ?, ?, ?)", "ttiii",
           gpu->address, self->boot_id, (int64_t)gpu->binding,
           (int64_t)gpu->until_ns, (int64_t)has_ended);
  RUN_ONCE(self, "DELETE FROM marks WHERE gpu = ?", "t", gpu->address);
  sqlite3_stmt *add = prepare(
      self, "REPLACE INTO marks VALUES (?, ?, ?, ?, ifnull(?, 0), ?, ?)");
  for (size_t i = 0; i < gpu->marks.count; i++) {
    const struct igpu_ledger_mark *mark = &gpu->marks.items[i];
    run(self, add, "titidii", gpu->address, (int64_t)mark->client,
        igpu_class_names[mark->class], (int64_t)mark->busy, mark->advance_s,
        (int64_t)mark->is_guess, (int64_t)mark->engines);
  }
  self->sqlite.finalize(add);
}

/* After a failure, closing the connection rolls back. */
int igpu_ledger_database_write(struct igpu_ledger_database *self,
                               const struct igpu_ledger_batch *batch,
                               bool has_ended) {
  execute(self, "BEGIN EXCLUSIVE");
  if (self->is_empty)
    execute(self, create_sql);
  execute(self, "UPDATE gpus SET has_ended = 0 WHERE has_ended");
  for (size_t i = 0; i < batch->count; i++) {
    write_rows(self, &batch->items[i]);
    write_marks(self, &batch->items[i], has_ended);
  }
  RUN_ONCE(self, "UPDATE ledger SET written = ?", "i", wall_clock_s());
  execute(self, "COMMIT");
  return self->code;
}

void igpu_ledger_database_close(struct igpu_ledger_database *self) {
  if (self->connection)
    self->sqlite.close(self->connection);
  self->connection = NULL;
}
