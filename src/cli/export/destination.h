/* Where `export` puts the text of each read: a file that it replaces, or
 * standard output. */
#ifndef IGPU_CLI_EXPORT_DESTINATION_H
#define IGPU_CLI_EXPORT_DESTINATION_H

#include "base/error.h"
#include "base/span.h"
#include "cli/child.h"

/* Whether `path` can be replaced. It is left as it is. */
int igpu_export_file_check(const char *path, struct igpu_error *error);

/* A reader gets the old text or the new one, whole. After a failure the file is
 * gone, since its values are out of date. */
int igpu_export_file_replace(const char *path, struct igpu_span text,
                             struct igpu_error *error);

/* Waits for the reader, until a signal ends the work. Never cuts a line. */
int igpu_export_print(struct igpu_span text, struct igpu_child *signals,
                      struct igpu_error *error);

#endif
