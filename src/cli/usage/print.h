/* Writes the sums to standard output, as a table, JSON or CSV. */
#ifndef IGPU_CLI_USAGE_PRINT_H
#define IGPU_CLI_USAGE_PRINT_H

#include "cli/usage/range.h"
#include "cli/usage/sums.h"

struct igpu_bill {
  struct igpu_owner_sums sums;
  struct igpu_range range;
  size_t ledgers, copies; /* the files that count, and those left out */
};

void igpu_bill_print_table(const struct igpu_bill *bill);
void igpu_bill_print_json(const struct igpu_bill *bill);
void igpu_bill_print_csv(const struct igpu_bill *bill);

#endif
