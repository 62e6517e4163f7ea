#include "cli/usage/ledger_file.h"

#include "cli/ui/sudo.h"
#include "ledger/schema.h"

#include <errno.h>
#include <limits.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LOCK_WAIT_MS = 10000 };

#define ROWS                                                                   \
  "SELECT held_s, used_s, joules, peak_memory_bytes, kind, name, hour "        \
  "FROM usage"
enum { KIND = IGPU_SUM_COUNT, NAME, HOUR };

struct reader {
  const char *path;
  sqlite3 *db;
  struct igpu_error *error;
};

static int advise(struct igpu_error *error, int code) {
  if (code == -EACCES && igpu_is_ordinary_user())
    igpu_error_append(error, "; run this with sudo");
  return code;
}

int igpu_cannot_read(struct igpu_error *error, int code, const char *path) {
  return advise(error, igpu_fail(error, code, "cannot read %s: %m", path));
}

static int damaged(const struct reader *reader, const char *why) {
  return igpu_fail(
      reader->error, -EBADMSG,
      "%s is damaged (%s); use another copy of it, or leave it out",
      reader->path, why);
}

static int foreign(const struct reader *reader) {
  return igpu_fail(reader->error, -EBADMSG, "%s is not a ledger", reader->path);
}

static int explain(const struct reader *reader) {
  const char *why = sqlite3_errmsg(reader->db);
  if (sqlite3_extended_errcode(reader->db) == SQLITE_READONLY_ROLLBACK)
    return advise(reader->error,
                  igpu_fail(reader->error, -EACCES,
                            "%s has an unfinished write, which only a user who "
                            "may write to it can roll back",
                            reader->path));
  switch (sqlite3_errcode(reader->db)) {
  case SQLITE_NOTADB:
    return foreign(reader);
  case SQLITE_CORRUPT:
  case SQLITE_ERROR:
    return damaged(reader, why);
  case SQLITE_BUSY:
    return igpu_fail(reader->error, -EBUSY,
                     "another program has kept %s locked for %d s; try again",
                     reader->path, LOCK_WAIT_MS / 1000);
  default:
    return igpu_fail(reader->error, -EIO, "cannot read %s: %s", reader->path,
                     why);
  }
}

static bool ask(sqlite3 *db, const char *sql, int *answer) {
  sqlite3_stmt *query = NULL;
  const bool has_row =
      sqlite3_prepare_v2(db, sql, -1, &query, NULL) == SQLITE_OK &&
      sqlite3_step(query) == SQLITE_ROW;
  *answer = has_row ? sqlite3_column_int(query, 0) : 0;
  sqlite3_finalize(query);
  return has_row;
}

/* Starts the one transaction in which the file is read. */
static bool begin(struct reader *reader, int mode, int *application) {
  char path[PATH_MAX + 2]; /* "./", so that it is no URI and not :memory: */
  snprintf(path, sizeof path, "%s%s", *reader->path == '/' ? "" : "./",
           reader->path);
  sqlite3_close(reader->db);
  if (sqlite3_open_v2(path, &reader->db, mode | SQLITE_OPEN_NOMUTEX, NULL) !=
      SQLITE_OK)
    return false;
  sqlite3_busy_timeout(reader->db, LOCK_WAIT_MS);
#if SQLITE_VERSION_NUMBER >= 3031000
  sqlite3_db_config(reader->db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
  sqlite3_db_config(reader->db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
  sqlite3_db_config(reader->db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
#endif
  return sqlite3_exec(reader->db, "PRAGMA cell_size_check = ON; BEGIN", NULL,
                      NULL, NULL) == SQLITE_OK &&
         ask(reader->db, "PRAGMA application_id", application);
}

/* Close `db` after a failure too. */
static int open_ledger(struct reader *reader) {
  struct stat status;
  if (stat(reader->path, &status) < 0 || access(reader->path, R_OK) < 0)
    return igpu_cannot_read(reader->error, -errno, reader->path);
  if (!S_ISREG(status.st_mode))
    return foreign(reader);
  int application = 0, version = 0;
  bool is_open = begin(reader, SQLITE_OPEN_READONLY, &application);
  if (sqlite3_extended_errcode(reader->db) == SQLITE_READONLY_ROLLBACK)
    is_open = begin(reader, SQLITE_OPEN_READWRITE, &application);
  if (!is_open || !ask(reader->db, "PRAGMA user_version", &version))
    return explain(reader);
  if (application != IGPU_LEDGER_APPLICATION_ID || version < 1)
    return foreign(reader);
  if (version > IGPU_LEDGER_VERSION)
    return igpu_fail(reader->error, -ENOTSUP,
                     "%s is a ledger of version %d, and this release reads up "
                     "to %d; use a later release",
                     reader->path, version, IGPU_LEDGER_VERSION);
  return 0;
}

/* NULL unless the column is a text without NUL. */
static const char *text_of(sqlite3_stmt *query, int column) {
  if (sqlite3_column_type(query, column) != SQLITE_TEXT)
    return NULL;
  const char *text = (const char *)sqlite3_column_text(query, column);
  return text && strlen(text) == (size_t)sqlite3_column_bytes(query, column)
             ? text
             : NULL;
}

static int read_identity(const struct reader *reader,
                         struct igpu_ledger_file *file) {
  sqlite3_stmt *query = NULL;
  int code = 0;
  if (sqlite3_prepare_v2(reader->db, "SELECT id, written, count(*) FROM ledger",
                         -1, &query, NULL) != SQLITE_OK ||
      sqlite3_step(query) != SQLITE_ROW)
    code = explain(reader);
  const char *id = code == 0 ? text_of(query, 0) : NULL;
  if (id && *id && strlen(id) < sizeof file->id &&
      sqlite3_column_type(query, 1) == SQLITE_INTEGER &&
      sqlite3_column_int64(query, 2) == 1) {
    stpcpy(file->id, id);
    file->written = sqlite3_column_int64(query, 1);
  } else if (code == 0) {
    code = damaged(reader, "it does not have one id and one time");
  }
  sqlite3_finalize(query);
  return code;
}

int igpu_ledger_file_identify(struct igpu_ledger_file *file,
                              struct igpu_error *error) {
  struct reader reader = {.path = file->path, .error = error};
  int code = open_ledger(&reader);
  if (code == 0)
    code = read_identity(&reader, file);
  sqlite3_close(reader.db);
  return code;
}

/* A little below 0 is an error of rounding. */
static bool take_amount(sqlite3_stmt *query, int column, double *amount) {
  const int type = sqlite3_column_type(query, column);
  const double value = sqlite3_column_double(query, column);
  *amount = type == SQLITE_NULL ? NAN : value > 0 ? value : 0;
  return type != SQLITE_TEXT && type != SQLITE_BLOB && value > -1e-3 &&
         value < 1e19;
}

/* The sums are made here, since SQL would take a text for 0. */
static int add_row(const struct reader *reader, sqlite3_stmt *query,
                   struct igpu_range range, struct igpu_owner_sums *sums) {
  bool is_sound = sqlite3_column_type(query, HOUR) == SQLITE_INTEGER;
  const int64_t hour = sqlite3_column_int64(query, HOUR);
  if (is_sound && (hour < range.since || hour >= range.until))
    return 0;
  const char *kind = text_of(query, KIND), *name = text_of(query, NAME);
  double of[IGPU_SUM_COUNT];
  for (int i = 0; i < IGPU_SUM_COUNT; i++)
    is_sound &= take_amount(query, i, &of[i]);
  if (!is_sound || !kind || !name)
    return damaged(reader, "a row has an impossible value");
  return igpu_owner_sums_add(sums, kind, name, of)
             ? 0
             : igpu_out_of_memory(reader->error);
}

/* Of one kind, the primary key finds the rows from the first name to the last,
 * and those without a name. */
static int add_rows(const struct reader *reader, const char *kind,
                    const struct igpu_owned_texts *names,
                    struct igpu_range range, struct igpu_owner_sums *sums) {
  const bool has_names = kind && names && names->count;
  const char *sql = has_names ? ROWS " WHERE kind = ?1 AND name BETWEEN ?2 AND "
                                     "?3 AND name != '' UNION ALL " ROWS
                                     " WHERE kind = ?1 AND name = ''"
                    : kind ? ROWS " WHERE kind = ?"
                           : ROWS;
  sqlite3_stmt *query = NULL;
  if (sqlite3_prepare_v2(reader->db, sql, -1, &query, NULL) != SQLITE_OK)
    return explain(reader);
  if (kind)
    sqlite3_bind_text(query, 1, kind, -1, SQLITE_STATIC);
  if (has_names) {
    sqlite3_bind_text(query, 2, names->items[0], -1, SQLITE_STATIC);
    sqlite3_bind_text(query, 3, names->items[names->count - 1], -1,
                      SQLITE_STATIC);
  }
  int code = 0;
  for (int step; code == 0 && (step = sqlite3_step(query)) != SQLITE_DONE;)
    code = step == SQLITE_ROW ? add_row(reader, query, range, sums)
                              : explain(reader);
  sqlite3_finalize(query);
  return code;
}

int igpu_ledger_file_sum(const struct igpu_ledger_file *file, const char *kind,
                         struct igpu_range range, struct igpu_owner_sums *sums,
                         struct igpu_error *error) {
  struct reader reader = {.path = file->path, .error = error};
  int code = open_ledger(&reader);
  if (code == 0)
    code = add_rows(&reader, kind, &sums->names, range, sums);
  if (code == 0 && kind)
    code = add_rows(&reader, IGPU_LEDGER_UNATTRIBUTED, NULL, range, sums);
  sqlite3_close(reader.db);
  return code;
}
