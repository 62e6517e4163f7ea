/* One GPU's usage by name: sums, running totals, and the caps on names. */
#ifndef IGPU_SOURCES_CLIENTS_LEDGER_H
#define IGPU_SOURCES_CLIENTS_LEDGER_H

#include "core/config.h"
#include "core/sink.h"
#include "sources/clients/cgroup.h"
#include "sources/clients/usage.h"

struct igpu_ledger;

/* `config` outlives the ledger. NULL if memory is short. */
struct igpu_ledger *igpu_ledger_new(const struct igpu_config *config);
void igpu_ledger_free(struct igpu_ledger *ledger);

/* Starts a read, and drops what an unfinished one has added. */
void igpu_ledger_begin(struct igpu_ledger *ledger, uint64_t now_ns);

int igpu_ledger_add(struct igpu_ledger *ledger,
                    const struct igpu_owners *owners,
                    const struct igpu_usage *usage);

/* Ends a read. While `work_per_s` is 0, work is kept until it can be counted.
 */
void igpu_ledger_publish(struct igpu_ledger *ledger, double work_per_s,
                         struct igpu_sink *sink);

#endif
