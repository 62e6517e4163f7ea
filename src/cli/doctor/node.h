/* Whether this user may open a GPU's render node, and what would let them. */
#ifndef IGPU_CLI_DOCTOR_NODE_H
#define IGPU_CLI_DOCTOR_NODE_H

#include "cli/ui/findings.h"
#include "device/device.h"

/* Finds nothing if all is well. */
void igpu_node_find(struct igpu_findings *findings,
                    const struct igpu_device *device);

/* The same for a daemon, which has told 0 or a negative errno. */
void igpu_node_find_of_daemon(struct igpu_findings *findings,
                              const struct igpu_device *device, int code);

#endif
