/* One owner's running totals, and the series that it sends. No I/O. */
#ifndef IGPU_SOURCES_CLIENTS_ACCOUNT_H
#define IGPU_SOURCES_CLIENTS_ACCOUNT_H

#include "model/sink.h"
#include "sources/clients/usage.h"

/* What one client is charged for a stretch of time, or all of an owner's. */
struct igpu_charge {
  uint64_t from_ns, until_ns;      /* it held the GPU; both 0 if it did not */
  unsigned classes;                /* a mask of those that it has times for */
  double work_s[IGPU_CLASS_COUNT]; /* summed over the class's engines */
  double used_s[IGPU_CLASS_COUNT]; /* GPU-seconds */
  double joules;
  bool corrects_class;  /* earlier charges had this job under another */
  bool goes_on;         /* it holds the GPU still */
  bool is_before_start; /* of this run of the plugin */
  bool is_ledger_only;  /* an earlier run's series may have part of it */
};

void igpu_charge_add(struct igpu_charge *sum, const struct igpu_charge *charge);
bool igpu_charge_is_empty(const struct igpu_charge *charge);

/* Zeroed at the start. */
struct igpu_totals {
  unsigned classes;
  double work_s[IGPU_CLASS_COUNT];
  double held_s, used_s, joules;
};

/* Adds `from` to `to`, and zeroes it. */
void igpu_totals_move(struct igpu_totals *to, struct igpu_totals *from);

/* Whether they have more than joules. */
bool igpu_totals_have_time(const struct igpu_totals *totals);

/* What is remembered of an owner's earlier charges. Zeroed at the start. */
struct igpu_charged {
  uint64_t until_ns, used_ns; /* the second: the earliest end of its last use */
  double beside_s[IGPU_CLASS_COUNT]; /* used since the class last showed work */
};

/* What the sum of an owner's charges for about a second comes to. */
struct igpu_totals igpu_charge_totals(const struct igpu_charge *charge,
                                      struct igpu_charged *before);

/* Zeroed at the start. */
struct igpu_account {
  struct igpu_totals totals;
  unsigned regions; /* a mask of those that its clients have had */
  unsigned started; /* a mask of the totals that have been sent */
};

/* An owner that has no client any more has a zeroed usage: its last 0. */
void igpu_account_put_usage(const struct igpu_account *account,
                            const struct igpu_usage *usage,
                            struct igpu_sink *sink, struct igpu_place place);

void igpu_account_put_totals(struct igpu_account *account, bool has_accounting,
                             bool has_energy, struct igpu_sink *sink,
                             struct igpu_place place);

/* A total is first sent as 0, since a store counts only what it sees it rise
 * by. `started` has a bit for each. */
static inline double igpu_total_from_zero(unsigned *started, unsigned bit,
                                          double total) {
  const bool has_started = *started & 1U << bit;
  *started |= 1U << bit;
  return has_started ? total : 0;
}

#endif
