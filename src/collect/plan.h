/* From the evidence: what a look or a read may do, and when the next look is
 * due.
 */
#ifndef IGPU_COLLECT_PLAN_H
#define IGPU_COLLECT_PLAN_H

#include "collect/evidence.h"

/* What to ask of the source with that kind of report. False if it is not
 * needed.
 */
bool igpu_plan_look(struct igpu_evidence *evidence, enum igpu_report_kind kind,
                    bool ends_interval, struct igpu_look *look);

/* The same for the PMU's `adjust`, and for every source's `read`. */
struct igpu_look igpu_plan_next(const struct igpu_evidence *evidence);

/* After the interval has ended: decides whether the sensors are read. */
void igpu_plan_sensors(struct igpu_evidence *evidence);

/* For a source that was last read in `last_read`. */
struct igpu_activity igpu_plan_view(const struct igpu_evidence *evidence,
                                    uint64_t last_read, bool is_look);

/* A time of igpu_now_ns, or 0 for none. A look that the next read makes
 * needless is put after it, so that a GPU that is awake is watched if that read
 * is late.
 */
uint64_t igpu_plan_next_look_ns(struct igpu_evidence *evidence);

#endif
