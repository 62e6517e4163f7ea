/* What `doctor` finds, written as it comes, for people or as JSON. */
#ifndef IGPU_CLI_UI_FINDINGS_H
#define IGPU_CLI_UI_FINDINGS_H

#include "cli/ui/json.h"
#include "cli/ui/terminal.h"

enum igpu_level {
  IGPU_LEVEL_FACT,
  IGPU_LEVEL_OFF, /* not there, not configured or not checked */
  IGPU_LEVEL_OK,
  IGPU_LEVEL_NOTE, /* worth knowing, though nothing is wrong */
  IGPU_LEVEL_WARNING,
  IGPU_LEVEL_FAILED,
  IGPU_LEVEL_COUNT
};

struct igpu_findings {
  struct igpu_json json; /* `out` is NULL for text */
  struct igpu_terminal terminal;
  bool anonymous;
  bool is_silent;  /* they are only counted */
  bool is_for_log; /* warnings and failures alone, to standard error */
  const char *section;
  unsigned counts[IGPU_LEVEL_COUNT];
};

void igpu_findings_begin(struct igpu_findings *findings, bool json,
                         bool anonymous);

/* `section` must last until the next one. `heading` is for people. */
void igpu_findings_section(struct igpu_findings *findings, const char *section,
                           const char *heading);

void igpu_find(struct igpu_findings *findings, enum igpu_level level,
               const char *subject, const char *format, ...) IGPU_PRINTF(4);

/* `series` is NAN if it is not known. Returns the exit status, which with
 * `strict` a warning decides too. */
int igpu_findings_end(struct igpu_findings *findings, double series,
                      bool strict);

#endif
