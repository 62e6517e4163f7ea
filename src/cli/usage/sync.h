/* Has a running plugin write the use that it still holds in memory, so that a
 * job that has just ended is whole. ledger/schema.h has the protocol. */
#ifndef IGPU_CLI_USAGE_SYNC_H
#define IGPU_CLI_USAGE_SYNC_H

#include "cli/usage/ledger_file.h"

/* Asks for each file that may lack use in `range`, waits 10 s at most for all
 * of them, and warns of those that were not written. Sets `is_live`. */
void igpu_ledgers_sync(struct igpu_ledger_files *files, struct igpu_range range,
                       time_t now);

/* Warns of those that no plugin keeps, and that end before the range does. */
void igpu_ledgers_tell_of_age(const struct igpu_ledger_files *files,
                              struct igpu_range range, time_t now,
                              bool is_this_hosts);

#endif
