/* Keeps a bill for each of one GPU's clients, and charges them from one reading
 * to the next. The owners take the charges from the bills. */
#ifndef IGPU_SOURCES_CLIENTS_CHARGING_H
#define IGPU_SOURCES_CLIENTS_CHARGING_H

#include "model/gpu.h"
#include "sources/clients/energy_split.h"
#include "sources/clients/resume.h"

struct igpu_reading {
  uint64_t at_ns;
  bool has_counters; /* of all clients that there are */
  double work_per_s; /* 0 until a client has told */
  bool sees_all;
};

struct igpu_charging {
  const struct igpu_gpu *gpu;
  struct igpu_bills bills; /* by id */
  struct igpu_seen_binding binding;
  struct igpu_resume resume;
  uint64_t start_ns;
  bool xe_hides_jobs; /* on this kernel, until they end */
  double work_per_s;
  unsigned listed[IGPU_CLASS_COUNT]; /* engines, as the clients tell */

  struct igpu_reading reading;
  bool is_unsettled; /* that reading */
  bool follows_break;
  bool lacks_client; /* the GPU may work for one that has not been found */
  struct igpu_period period;     /* the last */
  struct igpu_device_use device; /* at its end */

  struct igpu_unclaimed unclaimed[IGPU_CLASS_COUNT];
  struct igpu_energy_split split;
  double balance_s; /* the device's GPU-seconds, less all that were charged */
  double rest_s;    /* the part of that which is unattributed */
  struct igpu_energy_claim rest;
};

/* `gpu` outlives it. */
void igpu_charging_init(struct igpu_charging *charging,
                        const struct igpu_gpu *gpu);
void igpu_charging_release(struct igpu_charging *charging);

/* A reading is this call, one of the next for each client, and the third if all
 * went well. */
void igpu_charging_begin(struct igpu_charging *charging);

struct igpu_sighting {
  uint64_t id;
  const struct igpu_fdinfo *info; /* NULL if it was not read */
  uint64_t absent_ns;             /* when its holders did not have it yet */
  struct igpu_identity *identity; /* NULL if that is as before */
  bool is_forked;                 /* its holder may have got it from a parent */
};

/* Takes the identity over, also if it fails. */
int igpu_charging_see(struct igpu_charging *charging,
                      const struct igpu_sighting *sighting);

void igpu_charging_end(struct igpu_charging *charging,
                       const struct igpu_reading *reading);

/* Charges a reading that is unsettled. */
void igpu_charging_settle(struct igpu_charging *charging,
                          const struct igpu_device_use *device);

void igpu_charging_split_energy(struct igpu_charging *charging,
                                const struct igpu_device_use *device);
void igpu_charging_pay_energy(struct igpu_charging *charging, bool is_last);

/* What nobody can claim any more becomes unattributed, or all that is
 * unclaimed. */
void igpu_charging_give_up(struct igpu_charging *charging, bool is_all);

/* The GPU is not looked at from now on. */
void igpu_charging_break(struct igpu_charging *charging);

#endif
