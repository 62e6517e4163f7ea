/* From the slices so far: when to look next, and for which GTs xe's events are
 * worth their cost. No clock and no I/O. */
#ifndef IGPU_COLLECT_PACE_H
#define IGPU_COLLECT_PACE_H

#include "collect/account.h"

#define IGPU_USUAL_LOOK_S 1.0

/* Zeroed at the start. */
struct igpu_pace {
  struct igpu_kind_pace {
    double recent_share; /* of its busiest engine, over the last seconds */
    uint64_t needed_ns;  /* when only the events could last tell its work */
    uint64_t began_ns;   /* when the work that the clients count began */
  } kinds[2];
  uint64_t first_ns;    /* of the first look, where busy time can lag; else 0 */
  unsigned event_gts;   /* a mask of those whose events are to be open */
  size_t client_count;  /* in the last slice, if they were read */
  uint64_t newcomer_ns; /* the last slice that had a new one */
  uint32_t phase;
};

/* After the account has had the slice. With `needs_engines`, series are wanted
 * that the clients cannot give. */
void igpu_pace_follow(struct igpu_pace *pace,
                      const struct igpu_load_account *account,
                      const struct igpu_slice *slice, double span_s,
                      bool needs_engines);

/* Whether the clients are to be read, to see if the events can be closed. */
bool igpu_pace_needs_clients(const struct igpu_pace *pace,
                             const struct igpu_load_account *account);

/* The time until the next look at a GPU that is awake. */
double igpu_pace_gap_s(struct igpu_pace *pace,
                       const struct igpu_load_account *account, uint64_t now_ns,
                       double interval_s, bool has_accounting,
                       bool lacks_clock);

#endif
