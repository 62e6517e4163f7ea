#include "cli/ui/findings.h"

#include "cli/command.h"
#include "cli/ui/anonymous.h"
#include "cli/ui/characters.h"
#include "cli/ui/sudo.h"

#include <math.h>
#include <stdarg.h>
#include <unistd.h>

enum { TEXT_COLUMN = 20, TEXT_SIZE = 2 * IGPU_ERROR_SIZE };

static const struct {
  const char *word, *mark;
  enum igpu_style style;
} levels[IGPU_LEVEL_COUNT] = {
    {"fact", "", IGPU_PLAIN},         {"off", "-", IGPU_DIM},
    {"ok", "ok", IGPU_GREEN},         {"note", "note", IGPU_PLAIN},
    {"warning", "warn", IGPU_YELLOW}, {"failed", "FAIL", IGPU_RED},
};

void igpu_findings_begin(struct igpu_findings *findings, bool json,
                         bool anonymous) {
  *findings = (struct igpu_findings){.json.out = json ? stdout : NULL,
                                     .terminal = igpu_terminal(STDOUT_FILENO),
                                     .anonymous = anonymous};
  if (json) {
    igpu_json_open(&findings->json, NULL, '{');
    igpu_json_open(&findings->json, "findings", '[');
  }
}

void igpu_findings_section(struct igpu_findings *findings, const char *section,
                           const char *heading) {
  if (!findings->json.out)
    printf("%s%s%s%s\n", findings->section ? "\n" : "",
           igpu_style(&findings->terminal, IGPU_BOLD), heading,
           igpu_style(&findings->terminal, IGPU_PLAIN));
  findings->section = section;
}

void igpu_find(struct igpu_findings *findings, enum igpu_level level,
               const char *subject, const char *format, ...) {
  findings->counts[level]++;
  if (findings->is_silent ||
      (findings->is_for_log && level < IGPU_LEVEL_WARNING))
    return;
  char whole[TEXT_SIZE], hidden[TEXT_SIZE];
  va_list args;
  va_start(args, format);
  vsnprintf(whole, sizeof whole, format, args);
  va_end(args);
  if (findings->anonymous)
    igpu_anonymous_text(hidden, sizeof hidden, whole);
  const char *text = findings->anonymous ? hidden : whole;
  if (level == IGPU_LEVEL_FAILED)
    igpu_sudo_offer(text);

  if (findings->is_for_log) {
    igpu_text_complain(IGPU_PROGRAM, text);
    return;
  }
  struct igpu_json *json = &findings->json;
  if (json->out) {
    igpu_json_open(json, NULL, '{');
    igpu_json_string(json, "section", findings->section);
    igpu_json_string(json, "subject", subject);
    igpu_json_string(json, "level", levels[level].word);
    igpu_json_string(json, "text", text);
    igpu_json_close(json, '}');
    return;
  }
  const struct igpu_terminal *terminal = &findings->terminal;
  printf("  %s%-4s%s  %-11s ", igpu_style(terminal, levels[level].style),
         levels[level].mark, igpu_style(terminal, IGPU_PLAIN), subject);
  igpu_wrap(terminal, stdout, TEXT_COLUMN, text);
}

int igpu_findings_end(struct igpu_findings *findings, double series,
                      bool strict) {
  const unsigned failed = findings->counts[IGPU_LEVEL_FAILED];
  const unsigned warnings = findings->counts[IGPU_LEVEL_WARNING];
  const bool passes = failed == 0 && !(strict && warnings);
  struct igpu_json *json = &findings->json;
  if (json->out) {
    igpu_json_close(json, ']');
    igpu_json_number(json, "series", series);
    igpu_json_bool(json, "healthy", passes);
    igpu_json_number(json, "warnings", warnings);
    igpu_json_close(json, '}');
  } else {
    const char *verdict = warnings ? "Needs attention" : "Healthy";
    printf("\n%s: %u failed, %u warning%s", passes ? verdict : "Not healthy",
           failed, warnings, warnings == 1 ? "" : "s");
    if (isfinite(series))
      printf(", %.0f series", series);
    puts(".");
  }
  return passes ? IGPU_EXIT_OK : IGPU_EXIT_FAILED;
}
