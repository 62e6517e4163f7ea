/* Takes the clients up where the ledger's last run left them, and tells it how
 * far they have been charged. */
#ifndef IGPU_SOURCES_CLIENTS_RESUME_H
#define IGPU_SOURCES_CLIENTS_RESUME_H

#include "ledger/ledger.h"
#include "sources/clients/claims.h"

/* Zeroed at the start. */
struct igpu_resume {
  bool is_loaded;
  struct igpu_ledger_past past;
  uint64_t first_ns; /* the first reading of counters since it was loaded */
  struct igpu_ledger_marks marks; /* for a post */
};

void igpu_resume_load(struct igpu_resume *resume, struct igpu_ledger *ledger,
                      const struct igpu_device *device);

/* At each reading of counters. Only the clients that show up in the first
 * minutes are caught up. */
void igpu_resume_note_reading(struct igpu_resume *resume, uint64_t now_ns);

/* When no client is hidden. After those minutes, this drops the marks of the
 * others. A hidden one needs its marks, or a later run would charge it anew. */
void igpu_resume_note_full_view(struct igpu_resume *resume);

/* Whether an earlier run has charged this client. */
bool igpu_resume_knows(const struct igpu_resume *resume, uint64_t client);

/* For a bill that has a past: what it did between the last run and `start_ns`.
 * Returns false if there is nothing to charge. */
bool igpu_resume_catch_up(const struct igpu_resume *resume,
                          struct igpu_bill *bill, uint64_t start_ns,
                          double work_per_s, const struct igpu_period *period,
                          struct igpu_charge *charge);

/* Fills `marks`; false if memory is short. The bills are in order of id. */
bool igpu_resume_mark(struct igpu_resume *resume,
                      const struct igpu_bills *bills,
                      const struct igpu_period *period);

void igpu_resume_release(struct igpu_resume *resume);

#endif
