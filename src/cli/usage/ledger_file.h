/* Reads one ledger, as foreign input. The only change to it is that SQLite may
 * roll back the write of a collectd that was killed. Errors name the file. */
#ifndef IGPU_CLI_USAGE_LEDGER_FILE_H
#define IGPU_CLI_USAGE_LEDGER_FILE_H

#include "cli/usage/range.h"
#include "cli/usage/sums.h"

#include <sys/stat.h>

struct igpu_ledger_file {
  char *path;
  char id[80];
  int64_t written;     /* in seconds since 1970 */
  bool is_live;        /* a plugin keeps it */
  struct stat request; /* the -sync file that is waited for, or zero */
  bool is_earlier;     /* that one is another's, from before this command */
};
IGPU_ARRAY(igpu_ledger_files, struct igpu_ledger_file);

/* Fills in `id` and `written`. */
int igpu_ledger_file_identify(struct igpu_ledger_file *file,
                              struct igpu_error *error);

/* Adds the rows of `kind`, or with NULL of all, and what is unattributed. */
int igpu_ledger_file_sum(const struct igpu_ledger_file *file, const char *kind,
                         struct igpu_range range, struct igpu_owner_sums *sums,
                         struct igpu_error *error);

/* Fails with `code`, a negative errno, and advises sudo where that helps. */
int igpu_cannot_read(struct igpu_error *error, int code, const char *path);

#endif
