/* Finds the ledgers to sum: those that are named, or else this host's. */
#ifndef IGPU_CLI_USAGE_LEDGERS_H
#define IGPU_CLI_USAGE_LEDGERS_H

#include "cli/usage/ledger_file.h"

/* Lists and identifies them. Release `files` after a failure too. */
int igpu_ledgers_find(struct igpu_ledger_files *files,
                      const struct igpu_options *options,
                      struct igpu_error *error);
void igpu_ledgers_release(struct igpu_ledger_files *files);

/* Keeps the latest of each id, and returns how many others there were. */
size_t igpu_ledgers_drop_copies(struct igpu_ledger_files *files);

/* Warns of damaged files beside them that may hold use in the range. */
void igpu_ledgers_tell_of_damage(const struct igpu_ledger_files *files,
                                 struct igpu_range range);

#endif
