/* What `doctor` can say of the machine that no source knows. */
#ifndef IGPU_CLI_DOCTOR_HOST_H
#define IGPU_CLI_DOCTOR_HOST_H

#include "cli/ui/findings.h"

/* Intel GPUs that neither i915 nor xe has taken. */
void igpu_host_find_unbound(struct igpu_findings *findings);

/* Versions, sysctls, kernel options, libraries and our own privileges. */
void igpu_host_find_facts(struct igpu_findings *findings, bool with_privileges);

/* Of any process. `mask` has its capabilities. */
void igpu_host_find_privileges(struct igpu_findings *findings, uint64_t uid,
                               uint64_t mask);

/* 1 if a descriptor of the process links to one of `targets`, which end in
 * NULL. Else 0, or a negative errno. */
int igpu_host_has_open(unsigned pid, const char *const *targets);

/* The processes that have a counter stream open, on whichever GPU. */
void igpu_host_find_holders(struct igpu_findings *findings);

#endif
