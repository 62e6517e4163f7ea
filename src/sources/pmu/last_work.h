/* Hands on the engines whose busy time may have leapt at a closing of a GPU's
 * events. Whoever opens them next must know those, also after a restart. A mask
 * has bit N % 64 for engine N. */
#ifndef IGPU_SOURCES_PMU_LAST_WORK_H
#define IGPU_SOURCES_PMU_LAST_WORK_H

#include "base/base.h"

/* 0 if none was saved. */
uint64_t igpu_last_work_load(const char *address);

/* Does nothing without the right to write to IGPU_RUN_FOLDER. */
void igpu_last_work_save(const char *address, uint64_t engines);

#endif
