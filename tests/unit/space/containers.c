/* containers.c - the ids of containers, and the limits on their CPU time. */
#include "unit.h"

#include <ftw.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "space/process/cpu_limits.h"
#include "space/process/membership.h"

#define ID "3f2a1b2c3d4e5f60718293a4b5c6d7e8f90a1b2c3d4e5f60718293a4b5c6d7e8"
#define OUTER "00001b2c3d4e5f60718293a4b5c6d7e8f90a1b2c3d4e5f60718293a4b5c6d7e8"
#define POD "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod1a2b_3c.slice"

TEST(each_runtime_names_a_cgroup_after_the_id)
{
	static const char *const paths[] = {
		"/docker/" ID,
		"/system.slice/docker-" ID ".scope",
		"/system.slice/docker-" ID ".scope/init.scope",
		"/kubepods/besteffort/pod0d6f7c3e-1111-2222-3333-444455556666/" ID,
		POD "/cri-containerd-" ID ".scope",
		"/system.slice/containerd.service/kubepods-pod1.slice:cri-containerd:" ID,
		POD "/crio-" ID ".scope/container",
		"/machine.slice/libpod-" ID ".scope/container",
		"/libpod_parent/libpod-" ID,
		"/docker/" OUTER "/docker/" ID,
	};
	for (size_t i = 0; i < KP_COUNT(paths); i++) {
		assert_string_equal(kp_container_of_path(paths[i]).text, ID);
		assert_true(kp_path_is_in_container(paths[i], "3f2"));
		assert_false(kp_path_is_in_container(paths[i], "f2a"));
	}
	assert_true(kp_path_is_in_container("/docker/" OUTER "/docker/" ID, "0000"));
}

TEST(other_cgroups_are_not_containers)
{
	static const char *const paths[] = {
		"/",
		POD,
		POD "/crio-conmon-" ID ".scope",
		"/machine.slice/libpod-conmon-" ID ".scope",
		"/system.slice/var-lib-docker-overlay2-" ID "-merged.mount",
		"/docker/" ID "0",
	};
	for (size_t i = 0; i < KP_COUNT(paths); i++)
		assert_string_equal(kp_container_of_path(paths[i]).text, "");
}

TEST(an_id_may_be_typed_in_several_ways)
{
	static const char *const same[] = { "3f2a", "3F2A", " 3f2a\r\n", "containerd://3f2a" };
	static const char *const wrong[] = { "web", " ", "docker://", ID "0" };
	struct kp_container_id id;
	struct kp_error err;
	for (size_t i = 0; i < KP_COUNT(same); i++) {
		assert_int_equal(kp_container_id_parse(same[i], &id, &err), 0);
		assert_string_equal(id.text, "3f2a");
	}
	for (size_t i = 0; i < KP_COUNT(wrong); i++)
		assert_int_equal(kp_container_id_parse(wrong[i], &id, &err), -1);
}

TEST(a_version_1_hierarchy_is_read_too)
{
	char text[] = "5:cpuset:/a\n4:cpu,cpuacct:/docker/x:y\n1:name=systemd:/b\n0::/c\n";
	struct kp_membership membership;
	kp_membership_parse(text, &membership);
	assert_string_equal(membership.cpu.text, "/docker/x:y");
	assert_string_equal(membership.unified.text, "/c");
}

static void write_file(const char *root, const char *name, const char *text)
{
	char path[PATH_MAX];
	snprintf(path, sizeof path, "%s/%s", root, name);
	*strrchr(path, '/') = '\0';
	mkdir(path, S_IRWXU);
	path[strlen(path)] = '/';
	KP_AUTO_FCLOSE FILE *file = fopen(path, "we");
	require(file && fputs(text, file) >= 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	return remove(path);
}

/* /pod has a limit of half a CPU, and /pod/app has none. Each pair is a file and its text. */
static void check_throttling(bool is_version_1, const char *const (*files)[2], const char *later)
{
	char root[] = "/tmp/kprof-limits-XXXXXX";
	require(mkdtemp(root));
	for (; (*files)[0]; files++)
		write_file(root, (*files)[0], (*files)[1]);
	KP_AUTO(kp_catalog_deinit) struct kp_catalog catalog;
	KP_AUTO(kp_cpu_limits_deinit) struct kp_cpu_limits limits = { 0 };
	require(kp_catalog_init(&catalog) && kp_catalog_add_cgroup(&catalog, "/pod/app") == 0 &&
		kp_cpu_limits_add(&limits, (struct kp_cpu_hierarchy){ root, is_version_1 },
				  "/pod/app", &catalog, 0));
	write_file(root, "pod/cpu.stat", later);
	kp_cpu_limits_read(&limits);
	nftw(root, remove_entry, 4, FTW_DEPTH | FTW_PHYS);

	kp_cpu_limits_collect(&limits, &catalog);
	const struct kp_throttling *throttling = &catalog.cgroups.items->throttling;
	assert_string_equal(throttling->cgroup, "/pod");
	assert_int_equal(2 * throttling->quota, throttling->period);
	assert_int_equal(throttling->periods, 75);
	assert_int_equal(throttling->throttled_periods, 73);
	assert_int_equal(throttling->time, 3 * KP_SECOND);
	kp_cpu_limits_collect(&limits, &catalog);
	assert_null(throttling->cgroup);
}

TEST(an_ancestors_limit_counts_even_after_the_cgroup_is_removed)
{
	check_throttling(false,
			 (const char *const[][2]){
				 { "pod/cpu.max", "50000 100000\n" },
				 { "pod/cpu.stat",
				   "nr_periods 5\nnr_throttled 1\nthrottled_usec 1000000\n" },
				 { "pod/app/cpu.max", "max 100000\n" },
				 { NULL, NULL } },
			 "nr_periods 80\nnr_throttled 74\nthrottled_usec 4000000\n");
	check_throttling(
		true,
		(const char *const[][2]){
			{ "pod/cpu.cfs_quota_us", "50000\n" },
			{ "pod/cpu.cfs_period_us", "100000\n" },
			{ "pod/cpu.stat", "nr_periods 0\nnr_throttled 0\nthrottled_time 0\n" },
			{ "pod/app/cpu.cfs_quota_us", "-1\n" },
			{ "pod/app/cpu.cfs_period_us", "100000\n" },
			{ NULL, NULL } },
		"nr_periods 75\nnr_throttled 73\nthrottled_time 3000000000\n");
}

RUN_TESTS(cmocka_unit_test(each_runtime_names_a_cgroup_after_the_id),
	  cmocka_unit_test(other_cgroups_are_not_containers),
	  cmocka_unit_test(an_id_may_be_typed_in_several_ways),
	  cmocka_unit_test(a_version_1_hierarchy_is_read_too),
	  cmocka_unit_test(an_ancestors_limit_counts_even_after_the_cgroup_is_removed))
