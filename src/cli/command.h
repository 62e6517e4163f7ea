/* The shape of a command of intel-gpu-metrics. A new one is a file, a row in
 * main.c and a section of the manual page. */
#ifndef IGPU_CLI_COMMAND_H
#define IGPU_CLI_COMMAND_H

#include "cli/options.h"

#define IGPU_PROGRAM "intel-gpu-metrics"

/* Exit statuses. The last three are those of env(1), for use with a COMMAND. */
enum {
  IGPU_EXIT_OK,
  IGPU_EXIT_FAILED,
  IGPU_EXIT_USAGE,
  IGPU_EXIT_INCONCLUSIVE,
  IGPU_EXIT_OWN_FAILURE = 125,
  IGPU_EXIT_CANNOT_RUN,
  IGPU_EXIT_NOT_FOUND,
};

struct igpu_command {
  const char *name;
  const char *summary;     /* one line */
  const char *description; /* for --help, with examples */
  enum {
    IGPU_NO_CHILD,
    IGPU_MAY_RUN_CHILD,
    IGPU_MUST_RUN_CHILD,
    IGPU_TAKES_FILES,
    IGPU_TAKES_LEDGERS
  } child;
  const struct igpu_option_use *options; /* ends in a row without help */
  int (*run)(const struct igpu_options *options); /* returns the exit status */
};

extern const struct igpu_command igpu_list_command;
extern const struct igpu_command igpu_watch_command;
extern const struct igpu_command igpu_record_command;
extern const struct igpu_command igpu_report_command;
extern const struct igpu_command igpu_usage_command;
extern const struct igpu_command igpu_export_command;
extern const struct igpu_command igpu_doctor_command;
extern const struct igpu_command igpu_pause_command;
extern const struct igpu_command igpu_release_command;
extern const struct igpu_command igpu_selftest_command;

/* Writes a line to standard error, and returns IGPU_EXIT_FAILED. */
int igpu_say(const char *format, ...) IGPU_PRINTF(1);

#endif
