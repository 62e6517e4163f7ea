/* Turns --since and --until into whole hours, which are all that a ledger has.
 * A text gives the same hour for both options, so ranges that meet neither
 * overlap nor leave a gap. */
#ifndef IGPU_CLI_USAGE_RANGE_H
#define IGPU_CLI_USAGE_RANGE_H

#include "base/error.h"

/* The hours that start at or after `since` and before `until`, in seconds since
 * 1970. An open end is INT64_MIN or INT64_MAX. */
struct igpu_range {
  int64_t since, until;
};

/* A text is NULL for an open end. */
int igpu_range_parse(struct igpu_range *range, const char *since,
                     const char *until, time_t now, struct igpu_error *error);

#endif
