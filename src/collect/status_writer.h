/* Keeps a daemon's status file. The file is replaced only when a source's state
 * changes; otherwise a read costs two system calls. If it cannot be written,
 * that is tried again at each read, and `doctor` tells why. */
#ifndef IGPU_COLLECT_STATUS_WRITER_H
#define IGPU_COLLECT_STATUS_WRITER_H

#include "base/array.h"
#include "collect/status_file.h"

/* Zeroed at the start. Only `facts` is for the caller. */
struct igpu_status_writer {
  struct igpu_daemon_facts facts;
  IGPU_ARRAY(igpu_status_text, char) text; /* this read's lines on GPUs */
  bool lacks_room;
  unsigned gpu_count;
  uint64_t usable_nodes[IGPU_MAX_GPUS]; /* by place: the binding that was */

  bool is_open;
  int fd;
  uint32_t written; /* a hash of what the file has */
};

/* Takes the facts about the process. Call it before the daemon changes its
 * directory. */
void igpu_status_writer_init(struct igpu_status_writer *writer,
                             const char *plugin_path);

/* For the callbacks `gpu` and `status` of a read. */
void igpu_status_writer_add_gpu(struct igpu_status_writer *writer,
                                const struct igpu_device *device);
void igpu_status_writer_add_source(struct igpu_status_writer *writer,
                                   const struct igpu_status *status);

void igpu_status_writer_end_read(struct igpu_status_writer *writer);

/* The file stays, as the sign that a daemon has run with its configuration. */
void igpu_status_writer_release(struct igpu_status_writer *writer);

#endif
