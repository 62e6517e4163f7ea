/* One GPU's usage by owner: the owners' names, their accounts, and the caps on
 * names. */
#ifndef IGPU_SOURCES_CLIENTS_OWNER_TABLE_H
#define IGPU_SOURCES_CLIENTS_OWNER_TABLE_H

#include "linux/cgroup.h"
#include "model/gpu.h"
#include "sources/clients/account.h"

/* Whose a client is; "" where it has no such owner. */
struct igpu_owner_ids {
  char program[IGPU_NAME_SIZE];
  char uid[IGPU_NAME_SIZE];
  unsigned pid;
  struct igpu_cgroup cgroup;
};

struct igpu_owner_table;

/* The GPU's `config` outlives the table. */
int igpu_owner_table_new(const struct igpu_gpu *gpu,
                         struct igpu_owner_table **table);
void igpu_owner_table_free(struct igpu_owner_table *table);

/* Starts a read, and drops what an unfinished one has added. */
void igpu_owner_table_begin(struct igpu_owner_table *table, uint64_t now_ns);

int igpu_owner_table_add(struct igpu_owner_table *table,
                         const struct igpu_owner_ids *ids,
                         const struct igpu_usage *usage);

/* For a read that will not be published: keeps its work for the next. */
void igpu_owner_table_defer(struct igpu_owner_table *table, double work_per_s);

/* Ends a read. */
void igpu_owner_table_publish(struct igpu_owner_table *table,
                              const struct igpu_account_terms *terms,
                              struct igpu_sink *sink);

#endif
