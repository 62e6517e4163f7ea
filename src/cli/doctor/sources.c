#include "cli/doctor/sources.h"

/* Clients are off by default, so only a configuration can require them. Nothing
 * requires telemetry. */
static enum igpu_level level_of(const struct igpu_source_views *views,
                                const char *source, enum igpu_result result) {
  if (result != IGPU_FAILED)
    return result == IGPU_OK ? IGPU_LEVEL_OK : IGPU_LEVEL_OFF;
  const bool is_spared =
      strcmp(source, "pmt") == 0 || (!views->is_configured && !views->daemon &&
                                     strcmp(source, "clients") == 0);
  return is_spared ? IGPU_LEVEL_WARNING : IGPU_LEVEL_FAILED;
}

static struct igpu_span span_of(const char *text) {
  return (struct igpu_span){text, strlen(text)};
}

static void find_source(struct igpu_findings *findings,
                        const struct igpu_source_views *views, size_t row,
                        const struct igpu_daemon_source *told) {
  const struct igpu_source_state *own = &views->own->sources[row];
  const enum igpu_result result = told ? told->result : own->result;
  struct igpu_span reason = told ? told->reason : span_of(own->reason.text);
  if (result == IGPU_SKIPPED)
    reason = span_of(
        told ? "the daemon had no need to read it, as while the GPU sleeps"
             : "not read in time");
  igpu_find(findings, level_of(views, own->source, result), own->source,
            "%s%s%.*s", own->gives, reason.length ? ": " : "",
            (int)reason.length, reason.at);
}

/* A hang during the check is among the card's resets, which judge it. */
static void find_messages(struct igpu_findings *findings,
                          const struct igpu_source_views *views) {
  const struct igpu_snapshot *own = views->own;
  for (size_t i = 0; views->own_counts && i < own->unnamed_count; i++)
    igpu_find(findings,
              own->unnamed[i].severity == IGPU_INFO ? IGPU_LEVEL_NOTE
                                                    : IGPU_LEVEL_WARNING,
              "names", "%s", own->unnamed[i].text);
  for (size_t i = 0; i < IGPU_CONDITION_COUNT; i++) {
    const struct igpu_message *fault = &own->faults[i];
    if (fault->condition && strcmp(fault->condition, "reset") != 0)
      igpu_find(findings,
                fault->severity == IGPU_FAILURE ? IGPU_LEVEL_FAILED
                                                : IGPU_LEVEL_WARNING,
                fault->condition, "%s", fault->text);
  }
}

/* The daemon's word counts, unless it has not tried. On the counters, our own
 * probe says more, unless it works where the daemon fails. */
bool igpu_sources_find(struct igpu_findings *findings,
                       const struct igpu_source_views *views) {
  bool has_counters = false, fails_alone = false;
  for (size_t row = 0; row < views->own->source_count; row++) {
    const struct igpu_source_state *own = &views->own->sources[row];
    const struct igpu_daemon_source *told =
        views->daemon ? &views->daemon->sources[row] : NULL;
    const bool is_counters = strcmp(own->source, "counters") == 0;
    const enum igpu_result own_result =
        is_counters ? views->own_counters : own->result;
    const bool has_failed = told && told->result == IGPU_FAILED;
    fails_alone |= has_failed && own_result == IGPU_OK;
    if (is_counters) {
      has_counters =
          has_failed ? own_result != IGPU_FAILED : views->daemon_knows_counters;
      if (has_counters)
        find_source(findings, views, row, told);
    } else {
      const bool is_untried =
          told && told->result == IGPU_SKIPPED && views->own_counts;
      find_source(findings, views, row, is_untried ? NULL : told);
    }
  }
  if (fails_alone)
    igpu_find(
        findings, IGPU_LEVEL_NOTE, views->terms->name,
        "fails where this command does not. If it lacks privileges, %s. If the "
        "cause is gone, " IGPU_RESTART,
        views->terms->grant, views->terms->unit);
  find_messages(findings, views);
  return has_counters;
}
