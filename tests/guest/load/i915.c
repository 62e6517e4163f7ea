/* Submission through i915. */
#include "load.h"

#include <i915_drm.h>
#include <sys/ioctl.h>

static uint32_t context, batch, held;

static uint32_t create_in_system(int fd, uint64_t bytes) {
  struct drm_i915_gem_create object = {.size = bytes};
  CALL(fd, DRM_IOCTL_I915_GEM_CREATE, &object);
  return object.handle;
}

static uint32_t create_in_vram_or_system(int fd, uint64_t bytes) {
  const struct drm_i915_gem_memory_class_instance vram = {
      .memory_class = I915_MEMORY_CLASS_DEVICE};
  const struct drm_i915_gem_create_ext_memory_regions regions = {
      .base.name = I915_GEM_CREATE_EXT_MEMORY_REGIONS,
      .num_regions = 1,
      .regions = (uintptr_t)&vram};
  struct drm_i915_gem_create_ext object = {.size = bytes,
                                           .extensions = (uintptr_t)&regions};
  if (ioctl(fd, DRM_IOCTL_I915_GEM_CREATE_EXT, &object))
    return create_in_system(fd, bytes);
  return object.handle;
}

static uint32_t create_context(int fd, uint16_t engine_class) {
  I915_DEFINE_CONTEXT_PARAM_ENGINES(engines,
                                    1) = {.engines = {{engine_class, 0}}};
  const struct drm_i915_gem_context_create_ext_setparam set = {
      .base.name = I915_CONTEXT_CREATE_EXT_SETPARAM,
      .param = {.param = I915_CONTEXT_PARAM_ENGINES,
                .size = sizeof engines,
                .value = (uintptr_t)&engines}};
  struct drm_i915_gem_context_create_ext create = {
      .flags = I915_CONTEXT_CREATE_FLAGS_USE_EXTENSIONS,
      .extensions = (uintptr_t)&set};
  CALL(fd, DRM_IOCTL_I915_GEM_CONTEXT_CREATE_EXT, &create);
  return create.ctx_id;
}

static uint64_t prepare(int fd, uint16_t engine_class, uint64_t held_bytes) {
  context = create_context(fd, engine_class);
  batch = create_in_system(fd, BATCH_BYTES);
  held = create_in_vram_or_system(fd, held_bytes);

  /* Cards take only a fixed mapping, and integrated GPUs only the others. */
  struct drm_i915_gem_mmap_offset map = {.handle = batch,
                                         .flags = I915_MMAP_OFFSET_FIXED};
  if (ioctl(fd, DRM_IOCTL_I915_GEM_MMAP_OFFSET, &map)) {
    map.flags = I915_MMAP_OFFSET_WB;
    CALL(fd, DRM_IOCTL_I915_GEM_MMAP_OFFSET, &map);
  }
  return map.offset;
}

static void run(int fd) {
  const uint64_t flags = EXEC_OBJECT_PINNED | EXEC_OBJECT_SUPPORTS_48B_ADDRESS;
  struct drm_i915_gem_exec_object2 objects[] = {
      {.handle = held, .offset = HELD_ADDRESS, .flags = flags},
      {.handle = batch, .offset = BATCH_ADDRESS, .flags = flags}};
  struct drm_i915_gem_execbuffer2 job = {
      .buffers_ptr = (uintptr_t)objects, .buffer_count = 2, .rsvd1 = context};
  CALL(fd, DRM_IOCTL_I915_GEM_EXECBUFFER2, &job);
  struct drm_i915_gem_wait wait = {.bo_handle = batch, .timeout_ns = -1};
  CALL(fd, DRM_IOCTL_I915_GEM_WAIT, &wait);
}

const struct driver i915_driver = {"i915", prepare, run};
