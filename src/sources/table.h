/* All sources. The build makes the table from the list in local.mk. */
#ifndef IGPU_SOURCES_TABLE_H
#define IGPU_SOURCES_TABLE_H

#include "sources/source.h"

enum { IGPU_MAX_SOURCES = 21 };

/* Ends in NULL. */
extern const struct igpu_source *const igpu_sources[IGPU_MAX_SOURCES + 1];

#endif
