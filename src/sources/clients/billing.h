/* Charges one GPU's clients to their owners, from reading to reading. It
 * outlasts a rebind and a release, and with a ledger a restart. */
#ifndef IGPU_SOURCES_CLIENTS_BILLING_H
#define IGPU_SOURCES_CLIENTS_BILLING_H

#include "sources/clients/claims.h"
#include "sources/clients/owner_table.h"

struct igpu_billing;

/* `gpu` outlives it. */
int igpu_billing_new(const struct igpu_gpu *gpu, struct igpu_billing **billing);
void igpu_billing_free(struct igpu_billing *billing);

struct igpu_owner_table *igpu_billing_owners(struct igpu_billing *billing);

/* A reading is this call, one of the next for each client, and the third if all
 * went well. */
void igpu_billing_begin(struct igpu_billing *billing);

struct igpu_sighting {
  uint64_t id;
  const struct igpu_fdinfo *info; /* NULL if it was not read */
  uint64_t absent_ns;             /* when its holders did not have it yet */
  struct igpu_identity *identity; /* NULL if that is as before */
};

/* Takes the identity over, also if it fails. */
int igpu_billing_see(struct igpu_billing *billing,
                     const struct igpu_sighting *sighting);

struct igpu_reading {
  uint64_t at_ns;
  bool has_counters; /* of all clients that there are */
  double work_per_s; /* 0 until a client has told */
  bool sees_all;
};

void igpu_billing_end(struct igpu_billing *billing,
                      const struct igpu_reading *reading);

/* After each slice has its account: charges the last reading, and hands the
 * ledger what is due. */
void igpu_billing_settle(struct igpu_billing *billing,
                         const struct igpu_device_use *device);

/* Whether the GPU may work for a client that has not been found. */
bool igpu_billing_lacks_client(const struct igpu_billing *billing);

/* After the interval's energy has been read: sends the owners and the rest. */
void igpu_billing_publish(struct igpu_billing *billing,
                          const struct igpu_device_use *device,
                          struct igpu_sink *sink);

/* The GPU is not looked at from now on, for a while or for good. */
void igpu_billing_break(struct igpu_billing *billing,
                        const struct igpu_device_use *device);

#endif
