/* Memory, queues, command lists, events and fences: what a copy needs. */
#include "driver.h"

#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Device memory is two halves: the one given out, which the host cannot touch,
 * and behind it the one that holds the bytes. */
static ze_result_t allocate(const char *call, ze_context_handle_t context,
                            ze_device_handle_t device, size_t size,
                            void **out) {
  const size_t page = (size_t)getpagesize();
  const size_t rounded = (size / page + 1) * page;
  const size_t hidden = device ? rounded : 0;
  uint8_t *base = mmap(NULL, hidden + rounded, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (base == MAP_FAILED)
    return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  mprotect(base, hidden, PROT_NONE);
  const struct answer answer = ASK_AS(call, WORD(context), WORD(device), size,
                                      WORD(base), hidden, hidden + rounded);
  if (answer.result == ZE_RESULT_SUCCESS)
    *out = base;
  else
    munmap(base, hidden + rounded);
  return answer.result;
}

static ze_result_t sim_zeMemAllocDevice(ze_context_handle_t context,
                                        const ze_device_mem_alloc_desc_t *desc,
                                        size_t size, size_t alignment,
                                        ze_device_handle_t device, void **out) {
  (void)alignment;
  check_structure(desc, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
  return allocate(THIS_CALL, context, device, size, out);
}

static ze_result_t sim_zeMemAllocHost(ze_context_handle_t context,
                                      const ze_host_mem_alloc_desc_t *desc,
                                      size_t size, size_t alignment,
                                      void **out) {
  (void)alignment;
  check_structure(desc, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);
  return allocate(THIS_CALL, context, NULL, size, out);
}

static ze_result_t sim_zeMemFree(ze_context_handle_t context, void *memory) {
  const struct answer answer = ASK(WORD(context), WORD(memory));
  if (answer.count)
    munmap(memory, (size_t)answer.words[0]);
  return answer.result;
}

/* Bytes that submitted work moves. A fill has a pattern for its source. */
struct transfer {
  uint64_t to, from, size, pattern_size, pattern[2];
};

static ze_result_t move_bytes(struct answer answer) {
  const struct transfer *move = (const struct transfer *)answer.words;
  for (; (const uint64_t *)move < answer.words + answer.count; move++) {
    uint8_t *to = POINTER(move->to);
    const size_t size = (size_t)move->size;
    size_t done = (size_t)move->pattern_size;
    if (!done)
      memmove(to, POINTER(move->from), size);
    else
      memcpy(to, move->pattern, done < size ? done : size);
    for (; done && done < size; done *= 2)
      memcpy(to + done, to, done < size - done ? done : size - done);
  }
  return answer.result;
}

static ze_result_t sim_zeDeviceGetCommandQueueGroupProperties(
    ze_device_handle_t device, uint32_t *count,
    ze_command_queue_group_properties_t *out) {
  for (uint32_t i = 0; out && i < *count; i++)
    check_structure(&out[i], ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES);
  const struct answer answer = ASK(WORD(device));
  const bool counting = *count == 0;
  if (counting || *count > answer.count)
    *count = (uint32_t)answer.count;
  for (uint32_t i = 0; out && !counting && i < *count; i++) {
    out[i].flags = (uint32_t)answer.words[i];
    out[i].maxMemoryFillPatternSize = 16;
    out[i].numQueues = 1;
  }
  return answer.result;
}

static ze_result_t
sim_zeDeviceGetMemoryProperties(ze_device_handle_t device, uint32_t *count,
                                ze_device_memory_properties_t *out) {
  const bool counting = *count == 0 || !out;
  if (!counting)
    check_structure(out, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES);
  const struct answer answer = ASK(WORD(device));
  *count = (uint32_t)answer.count;
  if (!counting && answer.count)
    *out = (ze_device_memory_properties_t){.stype = out->stype,
                                           .pNext = out->pNext,
                                           .maxBusWidth = 64,
                                           .totalSize = answer.words[0],
                                           .name = "DDR"};
  return answer.result;
}

static ze_result_t sim_zeCommandQueueCreate(ze_context_handle_t context,
                                            ze_device_handle_t device,
                                            const ze_command_queue_desc_t *desc,
                                            ze_command_queue_handle_t *queue) {
  check_structure(desc, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC);
  return give_handle(
      ASK(WORD(context), WORD(device), desc->ordinal, desc->index, desc->mode),
      queue);
}

static bool has_submitted;

/* Intel's driver waits for the GPU in exit(). */
__attribute__((destructor)) static void wait_at_exit(void) {
  if (has_submitted)
    ask("exit", (const uint64_t[]){0}, 0, "");
}

static ze_result_t sim_zeCommandQueueExecuteCommandLists(
    ze_command_queue_handle_t queue, uint32_t count,
    ze_command_list_handle_t *lists, ze_fence_handle_t fence) {
  has_submitted = true;
  return move_bytes(ASK_WITH(lists, count, WORD(queue), WORD(fence)));
}

static ze_result_t sim_zeCommandListCreate(ze_context_handle_t context,
                                           ze_device_handle_t device,
                                           const ze_command_list_desc_t *desc,
                                           ze_command_list_handle_t *list) {
  check_structure(desc, ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC);
  return give_handle(
      ASK(WORD(context), WORD(device), desc->commandQueueGroupOrdinal), list);
}

static ze_result_t sim_zeCommandListAppendBarrier(ze_command_list_handle_t list,
                                                  ze_event_handle_t signal,
                                                  uint32_t count,
                                                  ze_event_handle_t *waits) {
  return ASK_WITH(waits, count, WORD(list), WORD(signal)).result;
}

static ze_result_t sim_zeCommandListAppendMemoryCopy(
    ze_command_list_handle_t list, void *to, const void *from, size_t size,
    ze_event_handle_t signal, uint32_t count, ze_event_handle_t *waits) {
  return ASK_WITH(waits, count, WORD(list), WORD(to), WORD(from), size,
                  WORD(signal))
      .result;
}

static ze_result_t
sim_zeCommandListAppendMemoryFill(ze_command_list_handle_t list, void *to,
                                  const void *pattern, size_t pattern_size,
                                  size_t size, ze_event_handle_t signal,
                                  uint32_t count, ze_event_handle_t *waits) {
  uint64_t copy[2] = {0};
  if (pattern_size == 0 || pattern_size > sizeof copy)
    return ZE_RESULT_ERROR_INVALID_SIZE;
  memcpy(copy, pattern, pattern_size);
  return ASK_WITH(waits, count, WORD(list), WORD(to), size, pattern_size,
                  copy[0], copy[1], WORD(signal))
      .result;
}

static ze_result_t
sim_zetCommandListAppendMetricQueryBegin(zet_command_list_handle_t list,
                                         zet_metric_query_handle_t query) {
  return ASK(WORD(list), WORD(query)).result;
}

static ze_result_t sim_zetCommandListAppendMetricQueryEnd(
    zet_command_list_handle_t list, zet_metric_query_handle_t query,
    ze_event_handle_t signal, uint32_t count, ze_event_handle_t *waits) {
  return ASK_WITH(waits, count, WORD(list), WORD(query), WORD(signal)).result;
}

static ze_result_t sim_zeEventPoolCreate(ze_context_handle_t context,
                                         const ze_event_pool_desc_t *desc,
                                         uint32_t count,
                                         ze_device_handle_t *devices,
                                         ze_event_pool_handle_t *pool) {
  check_structure(desc, ZE_STRUCTURE_TYPE_EVENT_POOL_DESC);
  return give_handle(
      ASK_WITH(devices, count, WORD(context), desc->flags, desc->count), pool);
}

static ze_result_t sim_zeEventCreate(ze_event_pool_handle_t pool,
                                     const ze_event_desc_t *desc,
                                     ze_event_handle_t *event) {
  check_structure(desc, ZE_STRUCTURE_TYPE_EVENT_DESC);
  return give_handle(ASK(WORD(pool), desc->index), event);
}

static ze_result_t sim_zeFenceCreate(ze_command_queue_handle_t queue,
                                     const ze_fence_desc_t *desc,
                                     ze_fence_handle_t *fence) {
  check_structure(desc, ZE_STRUCTURE_TYPE_FENCE_DESC);
  return give_handle(ASK(WORD(queue)), fence);
}

#define ON_HANDLE(call, type)                                                  \
  static ze_result_t sim_##call(type##_handle_t handle) {                      \
    return ASK(WORD(handle)).result;                                           \
  }
#define WAIT(call, type)                                                       \
  static ze_result_t sim_##call(type##_handle_t handle, uint64_t timeout_ns) { \
    return ASK(WORD(handle), timeout_ns).result;                               \
  }
ON_HANDLE(zeCommandQueueDestroy, ze_command_queue)
ON_HANDLE(zeCommandListClose, ze_command_list)
ON_HANDLE(zeCommandListReset, ze_command_list)
ON_HANDLE(zeCommandListDestroy, ze_command_list)
ON_HANDLE(zetCommandListAppendMetricMemoryBarrier, ze_command_list)
ON_HANDLE(zeEventPoolDestroy, ze_event_pool)
ON_HANDLE(zeEventDestroy, ze_event)
ON_HANDLE(zeEventQueryStatus, ze_event)
ON_HANDLE(zeEventHostReset, ze_event)
ON_HANDLE(zeFenceDestroy, ze_fence)
ON_HANDLE(zeFenceQueryStatus, ze_fence)
ON_HANDLE(zeFenceReset, ze_fence)
WAIT(zeCommandQueueSynchronize, ze_command_queue)
WAIT(zeEventHostSynchronize, ze_event)
WAIT(zeFenceHostSynchronize, ze_fence)

void add_device_work_calls(ze_device_dditable_t *table) {
  table->pfnGetCommandQueueGroupProperties =
      sim_zeDeviceGetCommandQueueGroupProperties;
  table->pfnGetMemoryProperties = sim_zeDeviceGetMemoryProperties;
}

TABLE(zeGetMem, ze_mem) {
  table->pfnAllocDevice = sim_zeMemAllocDevice;
  table->pfnAllocHost = sim_zeMemAllocHost;
  table->pfnFree = sim_zeMemFree;
}

TABLE(zeGetCommandQueue, ze_command_queue) {
  table->pfnCreate = sim_zeCommandQueueCreate;
  table->pfnDestroy = sim_zeCommandQueueDestroy;
  table->pfnExecuteCommandLists = sim_zeCommandQueueExecuteCommandLists;
  table->pfnSynchronize = sim_zeCommandQueueSynchronize;
}

TABLE(zeGetCommandList, ze_command_list) {
  table->pfnCreate = sim_zeCommandListCreate;
  table->pfnDestroy = sim_zeCommandListDestroy;
  table->pfnClose = sim_zeCommandListClose;
  table->pfnReset = sim_zeCommandListReset;
  table->pfnAppendBarrier = sim_zeCommandListAppendBarrier;
  table->pfnAppendMemoryCopy = sim_zeCommandListAppendMemoryCopy;
  table->pfnAppendMemoryFill = sim_zeCommandListAppendMemoryFill;
}

TABLE(zetGetCommandList, zet_command_list) {
  table->pfnAppendMetricQueryBegin = sim_zetCommandListAppendMetricQueryBegin;
  table->pfnAppendMetricQueryEnd = sim_zetCommandListAppendMetricQueryEnd;
  table->pfnAppendMetricMemoryBarrier =
      sim_zetCommandListAppendMetricMemoryBarrier;
}

TABLE(zeGetEventPool, ze_event_pool) {
  table->pfnCreate = sim_zeEventPoolCreate;
  table->pfnDestroy = sim_zeEventPoolDestroy;
}

TABLE(zeGetEvent, ze_event) {
  table->pfnCreate = sim_zeEventCreate;
  table->pfnDestroy = sim_zeEventDestroy;
  table->pfnHostSynchronize = sim_zeEventHostSynchronize;
  table->pfnQueryStatus = sim_zeEventQueryStatus;
  table->pfnHostReset = sim_zeEventHostReset;
}

TABLE(zeGetFence, ze_fence) {
  table->pfnCreate = sim_zeFenceCreate;
  table->pfnDestroy = sim_zeFenceDestroy;
  table->pfnHostSynchronize = sim_zeFenceHostSynchronize;
  table->pfnQueryStatus = sim_zeFenceQueryStatus;
  table->pfnReset = sim_zeFenceReset;
}
