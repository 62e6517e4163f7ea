#include "linux/fdinfo.h"
#include "linux/process.h"
#include "unit.h"

#include <string.h>

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define INNER "ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff"
#define SHORT "0123456789ab"
#define POD "11111111_2222_3333_4444_555555555555"
#define POD_UID "11111111-2222-3333-4444-555555555555"
#define USER "0::/user.slice/user-7.slice/user@7.service"

static const struct {
  const char *text, *container, *pod, *job, *unit;
} cgroups[] = {
    {"0::/", "", "", "", ""},
    {"0::/docker/" ID "/docker/" INNER, SHORT, "", "", ""},
    {"0::/lxc.payload.web-1/system.slice/docker-" ID ".scope", "web-1", "", "",
     ""},
    {"3:cpu:/lxc/101/ns/init.scope", "101", "", "", ""},
    {"0::/lxc.monitor.web", "", "", "", ""},
    {"0::/system.slice/docker-" ID
     ".scope/kubelet.slice/kubelet-kubepods-pod" POD
     ".slice/cri-containerd-" INNER ".scope",
     SHORT, POD_UID, "", ""},
    {"0::/kubepods/pod11111111-2222-3333-4444-555555555555/" ID, SHORT, POD_UID,
     "", ""},
    {"0::/../../pod0123456789abcdef0123456789abcdef/crio-" ID, SHORT,
     "0123456789abcdef0123456789abcdef", "", ""},
    {"0::/../" ID, SHORT, "", "", ""},
    {"0::/libpod_parent/libpod-" ID, SHORT, "", "", ""},
    {"0::/machine.slice/machine-libpod_pod_" INNER ".slice/libpod-" ID ".scope",
     SHORT, "", "", ""},
    {"0::/system.slice/tv.service/libpod-payload-" ID, SHORT, "", "",
     "tv.service"},
    {"0::/libpod_parent/libpod-conmon-" ID, "", "", "", ""},
    {"0::/system.slice/slurmstepd.scope/job_7/step_0/user/job_8/libpod-" ID,
     SHORT, "", "7", ""},
    {"0::/system.slice/slurmstepd.scope/s8FK0QZ3M1XW00/step_batch/user/task_0",
     "", "", "s8FK0QZ3M1XW00", "slurmstepd.scope"},
    {"0::/system.slice/slurmstepd.scope/system", "", "", "",
     "slurmstepd.scope"},
    {"4:cpuset:/slurm_n1/uid_5/job_42/step_0\n1:name=systemd:/system.slice/"
     "slurmd.service",
     "", "", "42", "slurmd.service"},
    {"0::/system.slice/ci.service/job_9/fake.service", "", "", "",
     "ci.service"},
    {"7:memory:/pbs_jobs.service/jobid/4711.server\n"
     "1:name=systemd:/system.slice/pbs.service",
     "", "", "4711", "pbs.service"},
    {"7:memory:/pbspro.service/jobid/4712[3].server.example.orphan/5", "", "",
     "4712[3]", "pbspro.service"},
    {"0::/pbs_jobs.service/jobs/9025.1/1", "", "", "9025", "pbs_jobs.service"},
    {"7:memory:/pbs_jobs.service/jobid/4712[].server", "", "", "",
     "pbs_jobs.service"},
    {"0::/system.slice/ci.service/jobid/4711.server", "", "", "", "ci.service"},
    {"7:memory:/lsf/cluster1/job.19.800.999/tsk.19.801", "", "", "19", ""},
    {"7:memory:/lsf/7/job.19[2].800.999", "", "", "19[2]", ""},
    {USER "/slurm/job_4711", "", "", "", "user@7.service"},
    {USER "/app.slice/pbs_jobs.service/jobid/4711.server", "", "", "",
     "pbs_jobs.service"},
    {USER "/app.slice/a.scope/kubepods/pod" POD, "", "", "", "a.scope"},
    {"0::/lxc.payload.box/user.slice/user@7.service/slurm/job_4711", "box", "",
     "", ""},
    {USER "/app.slice/app-mpv-12.scope", "", "", "", "app-mpv-12.scope"},
    {USER, "", "", "", "user@7.service"},
    {"5:pids:/user.slice/user@7.service\n" USER "/kwin.service", "", "", "",
     "kwin.service"},
};

static void cgroups_name_their_owners(void **state) {
  (void)state;
  for (size_t i = 0; i < IGPU_COUNT(cgroups); i++) {
    struct igpu_cgroup owners;
    igpu_cgroup_parse(cgroups[i].text, strlen(cgroups[i].text), &owners);
    assert_string_equal(owners.container, cgroups[i].container);
    assert_string_equal(owners.pod, cgroups[i].pod);
    assert_string_equal(owners.job, cgroups[i].job);
    assert_string_equal(owners.unit, cgroups[i].unit);
  }
}

static void a_podman_pod_is_not_taken_for_its_containers(void **state) {
  (void)state;
  static const char *const rows[][2] = {
      {"0::/libpod_parent/" INNER "/libpod-" ID, SHORT},
      {"0::/libpod_parent/" INNER "/conmon", ""},
      {"0::/docker/" ID "/libpod-" INNER, SHORT}};
  for (size_t i = 0; i < IGPU_COUNT(rows); i++) {
    struct igpu_cgroup owners;
    igpu_cgroup_parse(rows[i][0], strlen(rows[i][0]), &owners);
    assert_string_equal(owners.container, rows[i][1]);
  }
}

static void a_name_cannot_forge_the_fields_of_stat(void **state) {
  (void)state;
  static const char text[] =
      "9 (a) S 1\n(b) S 44 0 0 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 777 0";
  struct igpu_process process;
  assert_true(igpu_process_parse(text, strlen(text), &process));
  assert_string_equal(process.comm, "a) S 1\n(b");
  assert_int_equal(process.parent, 44);
  assert_int_equal(process.start_ticks, 777);
  assert_false(igpu_process_parse(text, 30, &process));
}

static void a_key_that_cannot_be_read_is_unknown(void **state) {
  (void)state;
  static const char text[] =
      "drm-driver:\ti915\ndrm-client-id:\t1\ndrm-pdev:\t10000:01:00.0\n"
      "drm-engine-capacity-video:\t2\ndrm-engine-video-enhance:\t5 "
      "ns\ndrm-engine-copy:\t5 us\n"
      "drm-resident-local0:\t1 MiB\ndrm-resident-local1:\t18446744073709551615 "
      "KiB\n"
      "drm-resident-system0:\t3\n";
  struct igpu_fdinfo info;
  assert_true(igpu_fdinfo_parse(text, strlen(text), &info));
  assert_int_equal(info.classes, 1U << IGPU_CLASS_VIDEO_ENHANCE);
  assert_int_equal(info.regions, 1U << IGPU_REGION_SYSTEM);
  assert_int_equal(info.resident_bytes[IGPU_REGION_SYSTEM], 3);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(cgroups_name_their_owners),
      cmocka_unit_test(a_podman_pod_is_not_taken_for_its_containers),
      cmocka_unit_test(a_name_cannot_forge_the_fields_of_stat),
      cmocka_unit_test(a_key_that_cannot_be_read_is_unknown)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
