/* `usage`: sums one host's ledger, or a fleet's, by owner. Nothing is printed
 * unless every ledger could be read. */
#include "cli/command.h"
#include "cli/usage/ledgers.h"
#include "cli/usage/print.h"
#include "cli/usage/sync.h"

#include <errno.h>

static int check(const struct igpu_options *options, time_t now,
                 struct igpu_range *range, struct igpu_error *error) {
  if (options->json && options->csv)
    return igpu_fail(error, -EINVAL, "give --json or --csv, not both");
  if (options->config && options->files.count)
    return igpu_fail(error, -EINVAL, "give --config or a ledger, not both");
  return igpu_range_parse(range, options->since, options->until, now, error);
}

static int sum(const struct igpu_options *options, time_t now,
               struct igpu_statement *statement, struct igpu_error *error) {
  const char *kind =
      options->clients ? igpu_scope_names[options->clients] : NULL;
  struct igpu_ledger_files files = {0};
  int code = igpu_owner_sums_start(&statement->sums, &options->names, error);
  if (code == 0)
    code = igpu_ledgers_find(&files, options, error);
  if (code == 0) {
    igpu_ledgers_sync(&files, statement->range, now);
    igpu_ledgers_tell_of_damage(&files, statement->range);
    statement->copies = igpu_ledgers_drop_copies(&files);
    statement->ledgers = files.count;
    igpu_ledgers_tell_of_age(&files, statement->range, now,
                             !options->files.count);
  }
  for (size_t i = 0; code == 0 && i < files.count; i++)
    code = igpu_ledger_file_sum(&files.items[i], kind, statement->range,
                                &statement->sums, error);
  igpu_ledgers_release(&files);
  return code;
}

static void print(const struct igpu_options *options, time_t now,
                  struct igpu_statement *statement) {
  igpu_owner_sums_finish(&statement->sums);
  if (statement->range.since == statement->range.until ||
      statement->range.since > now)
    igpu_say("no hour has started in that range, and a ledger has only whole "
             "hours; give an earlier --since");
  else if (!statement->sums.owners.count && !options->names.count &&
           options->clients)
    igpu_say("no use is recorded by %s; ClientsBy says which kinds are kept",
             igpu_scope_names[options->clients]);
  if (options->json)
    igpu_statement_print_json(statement);
  else if (options->csv)
    igpu_statement_print_csv(statement);
  else
    igpu_statement_print_table(statement);
}

static int run_usage(const struct igpu_options *options) {
  const time_t now = (time_t)(igpu_clock_ns(CLOCK_REALTIME) / IGPU_NS_PER_S);
  struct igpu_statement statement = {0};
  struct igpu_error error;
  if (check(options, now, &statement.range, &error) < 0) {
    igpu_say("%s", error.text);
    return IGPU_EXIT_USAGE;
  }
  const int code = sum(options, now, &statement, &error);
  if (code == 0)
    print(options, now, &statement);
  igpu_owner_sums_release(&statement.sums);
  return code == 0 ? IGPU_EXIT_OK : igpu_say("%s", error.text);
}

static const struct igpu_option_use uses[] = {
    {IGPU_OPTION_BY, "only this kind of owner, such as job or namespace"},
    {IGPU_OPTION_NAME, "only this owner; repeat it, or list with commas"},
    {IGPU_OPTION_SINCE, "from this time on"},
    {IGPU_OPTION_UNTIL, "up to this time, which is left out"},
    {IGPU_OPTION_JSON, "print JSON"},
    {IGPU_OPTION_CSV, "print CSV"},
    {IGPU_OPTION_CONFIG, "find this host's ledger by this collectd.conf"},
    {0}};

const struct igpu_command igpu_usage_command = {
    .name = "usage",
    .summary = "sum what each job, pod or user has used, for bills",
    .description =
        "Sums hours held, GPU-hours, energy and peak memory by owner, from the "
        "ledger\nthat collectd keeps with Accounting true. A LEDGER is a file, "
        "or a folder of\n*.db files; the default is this host's.\n\n"
        "A TIME is local, and means the start of its period: 2027-01-04, "
        "2027-01,\n'2027-01-04 13:00', 'December 2026', yesterday, 'last "
        "month', '3 days ago'\nor 24h. A ledger has whole hours.\n\n"
        "  " IGPU_PROGRAM " usage --by job --name 4711\n"
        "  " IGPU_PROGRAM " usage --since 'last month' --until 'this month' "
        "ledgers/\n",
    .child = IGPU_TAKES_LEDGERS,
    .options = uses,
    .run = run_usage};
