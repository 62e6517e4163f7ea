/* Copies of the hooks for libvirt and Proxmox VE that ran `release`. The guard
 * needs none, and they can keep a virtual machine from starting. The packages
 * look in the same places, with scripts/leftover-hooks. */
#ifndef IGPU_CLI_DOCTOR_LEFTOVER_HOOKS_H
#define IGPU_CLI_DOCTOR_LEFTOVER_HOOKS_H

#include "cli/ui/findings.h"

void igpu_leftover_hooks_find(struct igpu_findings *findings);

#endif
