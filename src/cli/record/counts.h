/* What one GPU's totals of energy and use have risen by from read to read, and
 * who used it. No I/O. */
#ifndef IGPU_CLI_RECORD_COUNTS_H
#define IGPU_CLI_RECORD_COUNTS_H

#include "cli/record/columns.h"
#include "cli/snapshot.h"

enum { IGPU_MOST_PROGRAMS = 4 };

/* The busiest processes of one party, the busiest first. */
struct igpu_program_list {
  size_t count;
  struct igpu_program_use {
    char name[40]; /* "ffmpeg(4242)" */
    double gpu_s;
  } items[IGPU_MOST_PROGRAMS];
};

void igpu_program_list_add(struct igpu_program_list *list,
                           const struct igpu_program_use *use);
void igpu_program_list_print(const struct igpu_program_list *list,
                             char text[IGPU_PROGRAMS_SIZE]);

/* What a read tells of the clients, beyond its cells. */
struct igpu_users {
  bool hold_gpu;
  unsigned job_classes;            /* as in igpu_engine_facts */
  double work_s[IGPU_CLASS_COUNT]; /* that was counted, summed over engines */
  struct igpu_program_list programs[IGPU_PARTY_COUNT];
};

/* Zeroed, and then given the first. Release `totals` at the end. */
struct igpu_counts {
  bool has_command;
  const char *domain; /* of the energy, once one has shown */
  bool has_command_energy, doubts_command_energy;
  bool holds_gpu[IGPU_PARTY_COUNT]; /* in the last read */
  bool may_hide_job;                /* the command, since it last showed work */

  struct igpu_values totals; /* as last read */
  uint64_t energy_ns; /* the next rise of the energy is from this time on */
  unsigned client_classes; /* a mask of those that a client has told of */
};

/* Sets the counts and the clients' load. `users` starts zeroed. */
void igpu_counts_take(struct igpu_counts *counts,
                      const struct igpu_snapshot *snapshot, uint64_t now_ns,
                      double cells[IGPU_COLUMN_COUNT],
                      struct igpu_users *users);

/* NAN counts as nothing, unless both are. */
static inline void igpu_count_add(double *sum, double count) {
  if (!isnan(count))
    *sum = isnan(*sum) ? count : *sum + count;
}

#endif
