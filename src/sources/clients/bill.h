/* How far one client has been charged. Work is in seconds, summed over a
 * class's engines. */
#ifndef IGPU_SOURCES_CLIENTS_BILL_H
#define IGPU_SOURCES_CLIENTS_BILL_H

#include "sources/clients/account.h"
#include "sources/clients/identity.h"

/* A claim on energy: joules, and GPU-seconds whose joules are still to come. */
struct igpu_energy_claim {
  double joules, weight_s;
};

IGPU_ARRAY(igpu_weights, double);

/* One that has gone may claim work in the reading that misses it, and for a
 * moment after. */
enum igpu_presence { IGPU_PRESENT, IGPU_LEAVING, IGPU_LEFT, IGPU_GONE };

struct igpu_bill {
  uint64_t id;
  struct igpu_identity *identity;
  enum igpu_presence presence;
  uint64_t born_ns;  /* when it did not exist yet */
  uint64_t held_ns;  /* until when it has been charged for holding the GPU */
  uint64_t moved_ns; /* when a counter last rose, or it did not exist yet */
  uint64_t gone_ns;  /* the reading that missed it */
  bool is_seen;      /* in this reading */
  bool is_new;       /* it has been in no settled reading */
  bool is_rebound;   /* the driver has started anew since it was read */
  bool is_forked;    /* it was found in a child, which may be younger than it */
  bool has_past;     /* `first` may have work of before the plugin's start */

  bool was_silent;       /* in the reading before this one */
  bool is_always_active; /* its memory is said to be, even without a job */
  bool was_inactive;     /* by its memory, since it last showed work */

  /* As it was last read. */
  unsigned classes;
  enum igpu_memory_use memory_use;
  double memory_bytes; /* NaN if it is not told */

  unsigned worked_classes, job_classes; /* the second: it has a job in flight */
  enum igpu_class last_class;           /* if it has worked */
  unsigned guessed_classes; /* whose advance may be of another class */
  double shown_s;           /* the rise of `last_class` in this reading */
  uint64_t hiding_ns;       /* since when it may have an uncounted job, or 0 */

  struct igpu_bill_class {
    uint64_t first, charged, latest; /* the driver's counter */
    double advance_s;                /* charged beyond `charged` */
    double unshown_s; /* of that, in its totals by class since it had left */
    double new_s;     /* shown in this slice, and not charged */
    double rate,
        per_awake;     /* its last work by the time, and by the time awake */
    double interval_s; /* charged in this interval */
  } by_class[IGPU_CLASS_COUNT];

  struct igpu_energy_claim energy;
  struct igpu_weights held_weights; /* in the spans that are held back */
  struct igpu_charge charge;        /* that its owners have yet to get */
};
IGPU_ARRAY(igpu_bills, struct igpu_bill *);

#define IGPU_EACH_BILL(bill, list)                                             \
  for (struct igpu_bill *const *at = (list)->items, *(bill);                   \
       at && at < (list)->items + (list)->count && ((bill) = *at); at++)

/* A client that is passed to another process can be out of sight for a while.
 * If its bill were dropped at once, its past would be charged again. */
#define IGPU_REMEMBERED_NS (600 * IGPU_NS_PER_S)

/* Compares an id with an item of igpu_bills. */
int igpu_bill_by_id(const void *id, const void *bill);

void igpu_bill_free(struct igpu_bill *bill);

/* It has a job, by the kernel's word. */
static inline bool igpu_bill_is_active(const struct igpu_bill *bill) {
  return bill->memory_use == IGPU_MEMORY_ACTIVE && !bill->is_always_active;
}

/* A driver that starts anew may number its clients anew. This starts the bill
 * anew if its id now stands for another client. */
void igpu_bill_check_id(struct igpu_bill *bill, const struct igpu_fdinfo *info,
                        uint64_t absent_ns);

/* `region` is the one whose memory is billed. */
void igpu_bill_read(struct igpu_bill *bill, const struct igpu_fdinfo *info,
                    enum igpu_region region);

/* What its counters have now is not of this run. */
void igpu_bill_set_past_aside(struct igpu_bill *bill);

/* Sets `new_s` to the counters' rise, less what has been advanced. */
void igpu_bill_take_work(struct igpu_bill *bill, double work_per_s,
                         uint64_t now_ns);

#endif
