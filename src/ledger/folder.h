/* The ledger as files in a folder: the lock, the request for a write, and what
 * is checked before SQLite may touch the ledger itself. All but the first and
 * the last two functions do I/O. None follows a link in a file's place. */
#ifndef IGPU_LEDGER_FOLDER_H
#define IGPU_LEDGER_FOLDER_H

#include "base/error.h"

#include <errno.h>
#include <sys/stat.h>

/* Beside the system's own errors. */
enum {
  IGPU_LEDGER_DAMAGED = -EILSEQ,
  IGPU_LEDGER_FOREIGN = -EMEDIUMTYPE,
  IGPU_LEDGER_TOO_NEW = -EPROTONOSUPPORT,
  IGPU_LEDGER_NOT_PLAIN = -ELOOP, /* a link, or a file that others planted */
  IGPU_LEDGER_TAKEN = -EUSERS,    /* by another collectd */
  IGPU_LEDGER_LOCKED = -EBUSY,    /* by another program's transaction */
  IGPU_LEDGER_HUNG = -EINPROGRESS,
  IGPU_LEDGER_NO_LIBRARY = -ELIBACC
};

struct igpu_ledger_folder {
  char *path; /* of the folder */
  char *ledger, *lock, *request;
  int lock_fd;
  struct stat noticed; /* the request, as last seen */
};

/* False if memory is short. Release it either way. */
bool igpu_ledger_folder_init(struct igpu_ledger_folder *folder,
                             const char *ledger);

/* Makes what is missing, takes the lock, and checks the ledger's header and
 * mode. A ledger that is foreign or too new is not changed in any way. */
int igpu_ledger_folder_prepare(struct igpu_ledger_folder *folder);

/* Renames the ledger and its journal, and says so in `notice`. */
int igpu_ledger_folder_set_aside(const struct igpu_ledger_folder *folder,
                                 struct igpu_error *notice);

/* Whether there is a request that was made or touched since the last call. The
 * caller may know the latter. */
bool igpu_ledger_folder_notice_request(struct igpu_ledger_folder *folder,
                                       bool is_touched);

/* Removes the request, unless it was touched since it was noticed. */
void igpu_ledger_folder_answer_request(struct igpu_ledger_folder *folder);

/* Gives the cause and the fix for an error of the ledger. */
void igpu_ledger_folder_explain(const struct igpu_ledger_folder *folder,
                                int code, struct igpu_error *error);

void igpu_ledger_folder_release(struct igpu_ledger_folder *folder);

#endif
