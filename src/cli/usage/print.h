/* Writes the sums to standard output, as a table, JSON or CSV. */
#ifndef IGPU_CLI_USAGE_PRINT_H
#define IGPU_CLI_USAGE_PRINT_H

#include "cli/usage/range.h"
#include "cli/usage/sums.h"

struct igpu_statement {
  struct igpu_owner_sums sums;
  struct igpu_range range;
  size_t ledgers, copies; /* the files that count, and those left out */
};

void igpu_statement_print_table(const struct igpu_statement *statement);
void igpu_statement_print_json(const struct igpu_statement *statement);
void igpu_statement_print_csv(const struct igpu_statement *statement);

#endif
