/* Hands on which engines were at work when a GPU's events were last read. Where
 * closing the events can make their busy time leap, whoever opens them next
 * must know that, also after a restart. A mask has bit N % 64 for engine N. */
#ifndef IGPU_SOURCES_PMU_LAST_WORK_H
#define IGPU_SOURCES_PMU_LAST_WORK_H

#include "base/base.h"

/* 0 if none was saved. */
uint64_t igpu_last_work_load(const char *address);

/* Does nothing without the right to write to IGPU_RUN_FOLDER. */
void igpu_last_work_save(const char *address, uint64_t engines);

#endif
