/* Each owner's sums over GPUs, hours and ledgers, and the names that are asked
 * for. */
#ifndef IGPU_CLI_USAGE_SUMS_H
#define IGPU_CLI_USAGE_SUMS_H

#include "cli/options.h"

#include <math.h>

enum igpu_usage_column {
  IGPU_SUM_HELD_S,
  IGPU_SUM_USED_S,
  IGPU_SUM_JOULES,
  IGPU_SUM_PEAK_BYTES, /* the highest, not a sum */
  IGPU_SUM_COUNT
};

struct igpu_owner_sum {
  char *kind; /* owns the name too */
  const char *name;
  double of[IGPU_SUM_COUNT]; /* NaN was not measured */
  bool is_chosen;
};
#define IGPU_NO_SUM ((struct igpu_owner_sum){.of = {NAN, NAN, NAN, NAN}})

void igpu_owner_sum_add(struct igpu_owner_sum *sum,
                        const double of[IGPU_SUM_COUNT]);

IGPU_ARRAY(igpu_owner_sum_list, struct igpu_owner_sum);
IGPU_ARRAY(igpu_owned_texts, char *);

struct igpu_owner_sums {
  struct igpu_owner_sum_list owners;
  size_t merged;                      /* their count after the last merge */
  struct igpu_owner_sum unattributed; /* has a name once it has a row */
  struct igpu_owner_sum nameless; /* of programs without an owner of a kind */
  char *kind;                     /* of the first row */
  bool has_other_kinds;
  const struct igpu_texts *values; /* of --name */
  /* Those, whole and in parts, sorted. Without any, every name is wanted. */
  struct igpu_owned_texts names;
};

/* Release `sums` after a failure too. */
int igpu_owner_sums_start(struct igpu_owner_sums *sums,
                          const struct igpu_texts *values,
                          struct igpu_error *error);
void igpu_owner_sums_release(struct igpu_owner_sums *sums);

/* Adds a ledger's row, if its name is wanted. False if memory is short. */
bool igpu_owner_sums_add(struct igpu_owner_sums *sums, const char *kind,
                         const char *name, const double of[IGPU_SUM_COUNT]);

/* Leaves one sum for each owner, by kind and with the largest use first. Tells
 * of the names that have no rows. If all rows are of one kind, the use without
 * such an owner is unattributed. */
void igpu_owner_sums_finish(struct igpu_owner_sums *sums);

#endif
