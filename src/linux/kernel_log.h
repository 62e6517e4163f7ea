/* The kernel's log, as far as it tells of a GPU's hangs and resets. It is the
 * only sign of them that every version of both drivers gives. Reading it needs
 * CAP_SYSLOG where kernel.dmesg_restrict is set. */
#ifndef IGPU_LINUX_KERNEL_LOG_H
#define IGPU_LINUX_KERNEL_LOG_H

#include "linux/pci.h"

/* One hang prints several lines. */
enum igpu_log_kind {
  IGPU_LOG_OTHER,
  IGPU_LOG_HANG, /* these four come at most once for a hang */
  IGPU_LOG_DUMP, /* once it is captured, which can take long */
  IGPU_LOG_RESET,
  IGPU_LOG_BAD_ACCESS,
  IGPU_LOG_JOB /* one for each job that it ends */
};

struct igpu_log_record {
  enum igpu_log_kind kind;
  uint64_t time_us;
  char address[IGPU_ADDRESS_SIZE]; /* of the PCI function */
  char process[48];                /* "ffmpeg [4242]", or "" */
  bool is_timeout; /* of a job, which xe also logs for a program that is killed
                    */
  bool is_failed_reset; /* of any kind, even IGPU_LOG_OTHER */
};

void igpu_log_record_parse(const char *text, size_t length,
                           struct igpu_log_record *record);

/* The lines of one GPU's latest hang. Zeroed at the start. */
struct igpu_hang_lines {
  unsigned kinds;   /* a mask */
  uint64_t time_us; /* of the first */
};

/* Takes a GPU's next line that is of some kind. True if it is of a new hang. */
bool igpu_hang_lines_add(struct igpu_hang_lines *lines,
                         const struct igpu_log_record *record);

/* A descriptor that never blocks, or a negative errno. Unless `with_past`, it
 * gives only what is logged from now on. */
int igpu_kernel_log_open(bool with_past);

/* -EAGAIN if no record waits, -EPIPE if some were lost. */
int igpu_kernel_log_read(int fd, struct igpu_log_record *record);

#endif
