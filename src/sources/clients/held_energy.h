/* Where no event counts, a job that shows only at its end has no weight while
 * it runs. So the joules of that time are held back, each second's with the
 * weights of the others, and the job gets its own once it shows. No clock and
 * no I/O. */
#ifndef IGPU_SOURCES_CLIENTS_HELD_ENERGY_H
#define IGPU_SOURCES_CLIENTS_HELD_ENERGY_H

#include "sources/clients/claims.h"

/* The spans times the bills are at most this many, and older spans are paid. */
enum { IGPU_MOST_HELD_WEIGHTS = 1 << 20 };

struct igpu_energy_span {
  uint64_t from_ns, until_ns;
  double work_j, idle_j;
  double weight_s; /* the bills', and that of jobs that were lost */
};

/* The newest first. A bill's `held_weights` are in the same order, and may end
 * sooner. */
IGPU_ARRAY(igpu_held_energy, struct igpu_energy_span);

/* Sets each bill's `hiding_ns`. Returns whether a job may be running that
 * nobody is charged for. */
bool igpu_held_energy_watch(const struct igpu_bills *bills,
                            const struct igpu_period *period);

/* Takes the span, and the bills' weights if it has any. False if memory is
 * short. */
bool igpu_held_energy_add(struct igpu_held_energy *held,
                          const struct igpu_bills *bills,
                          struct igpu_energy_span span);

/* The same for the joules of time awake in which no work showed. */
bool igpu_held_energy_add_pool(struct igpu_held_energy *held,
                               const struct igpu_bills *bills,
                               const struct igpu_pool *pool, uint64_t until_ns);

/* Moves the weight of the jobs that have shown in this period to the spans in
 * which they ran. `open` is the span whose weights the bills still have. */
void igpu_held_energy_place(struct igpu_held_energy *held,
                            struct igpu_energy_span *open,
                            const struct igpu_bills *bills,
                            const struct igpu_period *period);

/* Pays the clients that have left, or all if this `is_last`, and the spans that
 * no job can claim any more. Returns the joules that are nobody's. */
double igpu_held_energy_release(struct igpu_held_energy *held,
                                const struct igpu_bills *bills,
                                const struct igpu_period *period, bool is_last);

#endif
