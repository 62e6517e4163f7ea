/* What /proc tells of a thread that opens a file. For another user's thread
 * that takes CAP_SYS_PTRACE. Thread 0 stands for one that we cannot see. */
#ifndef IGPU_LINUX_OPENER_H
#define IGPU_LINUX_OPENER_H

#include "base/base.h"

enum igpu_opening {
  IGPU_OPENING_UNKNOWN,
  IGPU_OPENING_TO_READ,
  IGPU_OPENING_TO_WRITE,
  IGPU_OPENING_NOTHING /* it is in another system call, or has ended */
};

/* The kernel does not tell of a thread that runs, so this waits up to
 * `patience_ms` for it to block. */
enum igpu_opening igpu_opener_call(unsigned thread, unsigned patience_ms);

bool igpu_opener_is_ours(unsigned thread);

/* 1 if it has a descriptor of that inode in sysfs, 0 if not or if it has ended,
 * or a negative errno. */
int igpu_opener_holds(unsigned thread, uint64_t inode);

#endif
