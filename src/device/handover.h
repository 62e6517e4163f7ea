/* Whether a GPU has been given to vfio-pci on purpose, for a virtual machine.
 */
#ifndef IGPU_DEVICE_HANDOVER_H
#define IGPU_DEVICE_HANDOVER_H

#include "device/device.h"

#define IGPU_VFIO "vfio-pci"

enum igpu_handover {
  IGPU_HANDOVER_NONE,
  IGPU_HANDOVER_PLANNED, /* its driver_override names vfio-pci */
  IGPU_HANDOVER_DONE
};

/* Also identifies `device`, which is no hand-over unless it is an Intel GPU.
 * This blocks for as long as a driver is being bound to it or unbound. */
enum igpu_handover igpu_handover_of(const struct igpu_pci_address *pci,
                                    struct igpu_device *device);

#endif
