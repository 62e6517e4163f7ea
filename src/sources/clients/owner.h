/* One owner on one GPU: what it has been charged, on the way to its series and
 * to the ledger. */
#ifndef IGPU_SOURCES_CLIENTS_OWNER_H
#define IGPU_SOURCES_CLIENTS_OWNER_H

#include "ledger/ledger.h"
#include "sources/clients/account.h"
#include "sources/clients/identity.h"

struct igpu_owner {
  const struct igpu_cached_name *awaited; /* or NULL, if `name` is final */
  bool keeps_dashes;
  uint64_t made_ns;

  /* Since the last sum. The second is from before the plugin's start. */
  struct igpu_charge charges[2];
  double memory_bytes; /* NaN if no client has told */
  struct igpu_charged charged;

  struct igpu_totals unposted;
  uint64_t unposted_ns; /* since when; 0 if there is nothing */
  uint64_t worked_ns;   /* the same for its work, which can show late */
  double peak_memory_bytes;

  char series[IGPU_NAME_SIZE]; /* "" until it has a place */
  bool is_live;
  bool is_present; /* has a client in this read */
  unsigned tail_reads;
  uint64_t busy_ns;        /* of the last read that found it busy, or 0 */
  uint64_t sent_ns;        /* 0 if it has never had a series */
  struct igpu_usage usage; /* in this read */
  struct igpu_totals unsent;
  struct igpu_account account;

  char name[];
};
IGPU_ARRAY(igpu_owners, struct igpu_owner *);

/* NULL if memory is short. */
struct igpu_owner *igpu_owner_new(const struct igpu_owner_name *name);

void igpu_owner_charge(struct igpu_owner *owner,
                       const struct igpu_charge *charge, double memory_bytes);

/* Takes note of what its clients together hold now. */
void igpu_owner_sum_memory(struct igpu_owner *owner);

/* Turns the charges into totals. */
void igpu_owner_sum(struct igpu_owner *owner);

/* Gives `to` all of an owner that has sent nothing. */
void igpu_owner_merge(struct igpu_owner *to, struct igpu_owner *from);

/* Whether it has charges that are not yet in its series or in the ledger. */
bool igpu_owner_has_arrears(const struct igpu_owner *owner);

/* Adds two uses, for which there must be room. */
void igpu_owner_list_unposted(const struct igpu_owner *owner,
                              enum igpu_scope kind, bool has_energy,
                              struct igpu_ledger_uses *uses);
void igpu_owner_note_posted(struct igpu_owner *owner);

/* Gives it the name for its series, which none of `others` has. */
void igpu_owner_name_series(struct igpu_owner *owner,
                            const struct igpu_owners *others);

/* The series of all owners past the caps. */
#define IGPU_OTHER_OWNERS "other"

#endif
