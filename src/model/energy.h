/* Turns readings of an energy counter into joules and watts, and withholds all
 * that a faulty counter would make up. Pure: no clock and no I/O. */
#ifndef IGPU_MODEL_ENERGY_H
#define IGPU_MODEL_ENERGY_H

#include "base/stamp.h"
#include "model/sink.h"

struct igpu_energy_rules {
  double ceiling_w;     /* no true mean is higher */
  double hidden_wrap_j; /* lost unseen between two readings; 0 for never */
  uint64_t range_uj;    /* where the counter itself wraps; 0 for never */
  bool may_rest;        /* 0 W can be true, once the counter has ever moved */
};

struct igpu_energy_sample {
  uint64_t energy_uj;
  struct igpu_stamp time;
};

/* A zeroed struct starts anew: no difference is taken with what came before. */
struct igpu_energy_meter {
  struct igpu_energy_sample last;
  struct igpu_energy_sample trusted; /* the last that followed from another */
  bool started;
  bool has_moved;
  bool slept;   /* since `last`, so the register may have started again */
  bool skipped; /* a rise from `last` is not just the next interval's */
};

enum igpu_energy_verdict {
  IGPU_ENERGY_SILENT,   /* a first reading, 0, or a counter that stands still */
  IGPU_ENERGY_MEASURED, /* `joules` and `watts` are this interval's */
  IGPU_ENERGY_BRIDGED,  /* `joules` spans more, or a time that is in doubt */
  IGPU_ENERGY_FELL,
  IGPU_ENERGY_LEAPT,    /* by the rate in `watts` */
  IGPU_ENERGY_AMBIGUOUS /* so long a span that a wrap could hide in it */
};

struct igpu_energy_step {
  enum igpu_energy_verdict verdict;
  double joules;
  double watts;
};

struct igpu_energy_step
igpu_energy_meter_read(struct igpu_energy_meter *meter,
                       const struct igpu_energy_rules *rules,
                       struct igpu_energy_sample sample);

/* An interval has ended without a reading. */
static inline void igpu_energy_meter_skip(struct igpu_energy_meter *meter) {
  meter->skipped = true;
}

/* The GPU may have been suspended. What is measured across that is a lower
 * bound. */
static inline void igpu_energy_meter_sleep(struct igpu_energy_meter *meter) {
  meter->slept = meter->skipped = true;
}

static inline bool
igpu_energy_step_has_joules(const struct igpu_energy_step *step) {
  return step->verdict == IGPU_ENERGY_MEASURED ||
         step->verdict == IGPU_ENERGY_BRIDGED;
}

/* The energy of a whole device, which is also looked at between reads. A look
 * changes no meter. Zeroed at the start. */
struct igpu_energy_sum {
  bool known;
  double sent_j;
  double banked_j; /* that no later step will have */
  double peeked_j; /* since the meter's last sample */
};

/* False if the sample says nothing. The first one starts the meter. */
bool igpu_energy_sum_peek(struct igpu_energy_sum *sum,
                          struct igpu_energy_meter *meter,
                          const struct igpu_energy_rules *rules,
                          struct igpu_energy_sample sample);

/* For a meter that goes on from the last look's sample, or starts anew. */
static inline void igpu_energy_sum_bank(struct igpu_energy_sum *sum) {
  sum->banked_j += sum->peeked_j;
  sum->peeked_j = 0;
}

/* At a read. What is banked goes into the step. */
void igpu_energy_sum_add(struct igpu_energy_sum *sum,
                         struct igpu_energy_step *step);

static inline double igpu_energy_sum_j(const struct igpu_energy_sum *sum) {
  return sum->sent_j + sum->banked_j + sum->peeked_j;
}

/* Puts the power and adds the energy, as far as the step has them. */
void igpu_energy_put(struct igpu_sink *sink, struct igpu_place place,
                     const char *domain, const struct igpu_energy_step *step);

#endif
