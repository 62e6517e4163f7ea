/* A GPU's render node. Opening it can wake a card, and on xe so does every
 * ioctl. While it is open, xe refuses to change ccs_mode. All of these return a
 * negative errno on failure. */
#ifndef IGPU_DEVICE_RENDER_H
#define IGPU_DEVICE_RENDER_H

#include "device/device.h"

#define IGPU_RENDER_REMEDY                                                     \
  "add collectd's user to the group render, and let its service or container " \
  "use the node"

/* Makes the query that the GPU's driver knows by `id`. `*size` is the reply's,
 * and saves an ioctl if it is kept for the next call; it starts at 0. Unless
 * `works` is NULL, it tells whether the driver also says that the GPU is not
 * wedged, which saves another opening of the node. */
int igpu_render_query(const struct igpu_device *device, uint32_t id,
                      void *reply, size_t room, size_t *size, bool *works);

/* 1 if the driver has given the GPU up, 0 if not. */
int igpu_render_is_wedged(const struct igpu_device *device);

/* Returns the descriptor. The functions above close theirs again at once. */
int igpu_render_open(const struct igpu_device *device);

/* 0 if this process may open the node. This alone wakes nothing. */
int igpu_render_access(const struct igpu_device *device);

/* In place of drmIoctl, which spins for as long as the driver says EAGAIN. */
int igpu_render_ioctl(int fd, unsigned long request, void *argument);

#endif
