/* event_parse.c - parse event names against fake sysfs directories of PMUs. */
#include "unit.h"

#include <ftw.h>
#include <sys/stat.h>

#include "capture/events/pmu.h"
#include "capture/sampler/plan.h"

struct file {
	const char *path, *text;
};

static const struct file files[] = {
	{ "plain/cpu/type", "4" },
	{ "plain/cpu/format/event", "config:0-7,32-35" },
	{ "plain/cpu/format/umask", "config:8-15" },
	{ "plain/cpu/format/inv", "config:23" },
	{ "plain/cpu/format/cmask", "config:24-31" },
	{ "plain/cpu/format/ldlat", "config1:0-15" },
	{ "plain/cpu/format/future", "config9:0-7" },
	{ "plain/cpu/events/slow-loads", "event=0xcd,umask=0x1,ldlat=3" },
	{ "plain/cpu/events/slow-loads.unit", "loads" },
	{ "plain/power/type", "12" },
	{ "plain/power/cpumask", "0,8" },
	{ "plain/power/events/energy-pkg", "config=2" },
	{ "plain/power/events/energy-pkg.scale", "2.3283064365386962890625e-10" },
	{ "plain/power/events/energy-pkg.unit", "Joules" },
	{ "plain/imc_0/type", "20" },
	{ "plain/imc_0/events/dram-reads", "config=0x304" },
	{ "plain/imc_1/type", "21" },
	{ "plain/imc_1/events/dram-reads", "config=0x304" },

	{ "intel/cpu_core/type", "4" },
	{ "intel/cpu_core/cpus", "0-3" },
	{ "intel/cpu_core/format/event", "config:0-7" },
	{ "intel/cpu_core/events/slow-loads", "event=0xcd" },
	{ "intel/cpu_core/events/issue-slots", "config=0x400" },
	{ "intel/cpu_atom/type", "10" },
	{ "intel/cpu_atom/cpus", "4-11" },
	{ "intel/cpu_atom/format/event", "config:0-7" },
	{ "intel/cpu_atom/events/slow-loads", "event=0xd0" },

	{ "arm/armv8_cortex_a53/type", "8" },
	{ "arm/armv8_cortex_a53/cpus", "0-3" },
	{ "arm/armv8_cortex_a72/type", "9" },
	{ "arm/armv8_cortex_a72/cpus", "4-5" },
};

static char sysfs_root[] = "/tmp/kprof-test-XXXXXX";

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)status;
	(void)kind;
	(void)place;
	return remove(path);
}

static void remove_sysfs(void)
{
	nftw(sysfs_root, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static void make_file(const struct file *file)
{
	char path[PATH_MAX];
	snprintf(path, sizeof path, "%s/%s", sysfs_root, file->path);
	for (char *slash = path + sizeof sysfs_root; (slash = strchr(slash, '/')); *slash++ = '/') {
		*slash = '\0';
		mkdir(path, S_IRWXU);
	}
	KP_AUTO_FCLOSE FILE *out = fopen(path, "w");
	require(out);
	fprintf(out, "%s\n", file->text);
}

static int parse(const char *machine, const char *name, struct kp_event *event,
		 struct kp_error *err)
{
	if (strstr(sysfs_root, "XXXXXX")) {
		require(mkdtemp(sysfs_root) && atexit(remove_sysfs) == 0);
		for (size_t i = 0; i < KP_COUNT(files); i++)
			make_file(&files[i]);
	}
	char devices[PATH_MAX];
	snprintf(devices, sizeof devices, "%s/%s", sysfs_root, machine);
	return kp_event_parse_at(event, devices, name, err);
}

static struct kp_event parsed(const char *machine, const char *name)
{
	struct kp_event event;
	struct kp_error err;
	if (parse(machine, name, &event, &err))
		fail_msg("%s", err.text);
	return event;
}

static void check_on(const char *machine, uint32_t cpu, const char *name, uint32_t type,
		     uint64_t config)
{
	struct kp_event event = parsed(machine, name);
	struct perf_event_attr attr = event.attr;
	assert_true(kp_event_config_for_cpu(&event, cpu, &attr));
	assert_int_equal(attr.type, type);
	assert_int_equal(attr.config, config);
}

static void check(const char *name, uint32_t type, uint64_t config)
{
	check_on("plain", 0, name, type, config);
}

static void check_refused(const char *name, const char *cause, const char *hint)
{
	struct kp_event event;
	struct kp_error err;
	assert_int_equal(parse("plain", name, &event, &err), -1);
	assert_contains(err.text, cause);
	assert_contains(err.hint, hint);
}

static bool is_on(const char *machine, uint32_t cpu, const char *name)
{
	struct kp_event event = parsed(machine, name);
	return kp_event_config_for_cpu(&event, cpu, &event.attr);
}

TEST(generic_names)
{
	check("cs", 1, 3);
	check("Page-Faults", 1, 2);
	check("cpu-cycles", 0, 0);
	check("branch-misses", 0, 5);
	check("ref-cycles", 0, 9);
	check("L1-dcache-load-misses", 3, 0x10000);
	check("LLC-stores", 3, 0x102);
	check("dTLB-prefetch-misses", 3, 0x10203);
	check("branch-load-misses", 3, 0x10005);
	check("r01c2", 4, 0x1c2);
}

TEST(terms)
{
	check("cpu/event=0xc0/", 4, 0xc0);
	check("cpu/event=0x0e,umask=1,inv,cmask=16/", 4, 0x1080010e);
	check("cpu/event=0x28f,umask=0x03/", 4, 0x20000038f);
	check("cpu/config=0x1234/", 4, 0x1234);
	check("cpu/r1a8/", 4, 0x1a8);
	check("cpu/LLC-loads/", 3, 2);
	check("cpu/slow-loads,umask=2/", 4, 0x2cd);
	check("slow-loads", 4, 0x1cd);
	check("imc_1/dram-reads/", 21, 0x304);
	assert_int_equal(parsed("plain", "cpu/slow-loads/").attr.config1, 3);
	assert_int_equal(parsed("plain", "cpu/slow-loads,ldlat=30/").attr.config1, 30);
	assert_string_equal(parsed("plain", "cpu/event=1,name=mine/u").name, "mine");
}

static void check_modifiers(const char *name, bool user, bool kernel, unsigned int precision)
{
	struct perf_event_attr attr = parsed("plain", name).attr;
	assert_int_equal(attr.exclude_user, !user);
	assert_int_equal(attr.exclude_kernel, !kernel);
	assert_int_equal(attr.precise_ip, precision);
}

TEST(modifiers)
{
	check_modifiers("cycles", true, true, 0);
	check_modifiers("cycles:u", true, false, 0);
	check_modifiers("cycles:kp", false, true, 1);
	check_modifiers("cycles:uk", true, true, 0);
	check_modifiers("cycles:u:k:pp", true, true, 2);
	check_modifiers("r00c0:ppp", true, true, 3);
	check_modifiers("cpu/event=0xc0/upp", true, false, 2);
	check_modifiers("cpu/slow-loads/:k", false, true, 0);
	assert_true(parsed("plain", "cycles:P").max_precise);
	assert_true(parsed("plain", "cycles:H").attr.exclude_guest);
}

TEST(rates)
{
	const struct kp_rate asked = { .frequency = 99 };
	struct kp_event event = parsed("plain", "cycles/period=5000/");
	assert_int_equal(kp_event_period(&event, asked), 5000);
	event = parsed("plain", "cpu-clock/freq=100/u");
	assert_int_equal(kp_event_period(&event, asked), 10000000);

	event = (struct kp_event){ .attr.type = PERF_TYPE_TRACEPOINT };
	assert_int_equal(kp_event_rate(&event, (struct kp_rate){ 0 }).period, 1);
	assert_int_equal(kp_event_rate(&event, asked).frequency, 99);
}

TEST(errors_name_the_cause_and_remedy)
{
	check_refused("cylces:u", "no event named 'cylces'", "Did you mean cycles?");
	check_refused("qqqqqq", "no event named", "kprof events");
	check_refused("iTLB-stores", "no event named", "");
	check_refused("cycles:pppp", "more precision", "");
	check_refused("cpu/event=1", "closing slash", "");
	check_refused("cpu/event=1/x", "'x' is not a modifier", "ppp");
	check_refused("cpu/event=0x1000/", "has 12 bits", "");
	check_refused("cpu/event=-1/", "needs a number", "");
	check_refused("cpu/event=/", "needs a number", "");
	check_refused("cpu/unmask=1/", "term named 'unmask'", " umask");
	check_refused("cpu/slow-laods/", "slow-laods", "Did you mean cpu/slow-loads/?");
	check_refused("cpu/slow-loads.unit/", "no event or term", "");
	check_refused("cpu/future=1/", "cannot set", "");
	check_refused("imc/dram-reads/", "no PMU named 'imc'", "cpu imc_0 imc_1");
	check_refused("dram-reads", "more than one PMU", "imc_1/dram-reads/");
	check_refused("cycles/umask=1/", "only a PMU", "period");
	check_refused("cycles/period=0/", "above zero", "");
}

TEST(lists)
{
	struct kp_sampling sampling = { 0 };
	struct kp_event *events = sampling.events;
	size_t *count = &sampling.event_count;
	struct kp_error err;
	require(kp_events_add(events, count, "cs, faults/period=9,name=f/u,cs", &err) == 0);
	require(kp_events_add(events, count, "m??or-faults:k", &err) == 0);
	require(*count == 4);
	assert_string_equal(events[1].name, "f");
	assert_string_equal(events[3].name, "major-faults:k");
	assert_true(events[3].attr.exclude_user);

	const char *const wrong[] = { "cs,", ",cs", "{cs,faults}", "cs/name=f/", "qqq*", "*" };
	for (size_t i = 0; i < KP_COUNT(wrong); i++)
		assert_int_equal(kp_events_add(events, count, wrong[i], &err), -1);
	assert_int_equal(*count, KP_MAX_EVENTS);
}

TEST(hybrid_intel)
{
	check_on("intel", 3, "instructions", 0, 0x400000001);
	check_on("intel", 4, "instructions", 0, 0xa00000001);
	check_on("intel", 11, "LLC-load-misses", 3, 0xa00010002);
	check_on("intel", 0, "r00c0", 4, 0xc0);
	check_on("intel", 4, "r00c0", 10, 0xc0);
	check_on("intel", 0, "slow-loads", 4, 0xcd);
	check_on("intel", 4, "slow-loads", 10, 0xd0);
	check_on("intel", 4, "cpu_atom/cycles/", 0, 0xa00000000);
	check_on("intel", 4, "cpu-clock", 1, 0);
	assert_false(is_on("intel", 0, "cpu_atom/cycles/"));
	assert_false(is_on("intel", 4, "cpu_core/event=0xc0/"));

	struct kp_event event = parsed("intel", "issue-slots");
	assert_int_equal(kp_event_scope(&event).cpu_count, 4);
	event = parsed("intel", "cpu/event=0xc0/");
	assert_contains(event.unsupported.hint, "cpu_atom cpu_core");
}

TEST(hybrid_arm)
{
	check_on("arm", 5, "instructions", 0, 1);
	check_on("arm", 0, "r11", 8, 0x11);
	check_on("arm", 5, "r11", 9, 0x11);
	assert_false(is_on("arm", 0, "armv8_cortex_a72/config=0x11/"));
}

TEST(cpus_of_the_wrong_kind_are_refused)
{
	struct kp_sampling wanted = { .event_count = 1, .user_mode = true };
	struct kp_error err;
	wanted.events[0] = parsed("intel", "cpu_atom/cycles/");
	require(kp_cpuset_parse(&wanted.cpus, "0-3", &err) == 0);
	struct kp_plan plan;
	assert_int_equal(kp_plan_init(&plan, &wanted, &(struct kp_access){ 0 }, false, &err), -1);
	assert_contains(err.text, "none of the CPUs to be sampled has cpu_atom/cycles/");
}

TEST(energy_has_a_unit_and_belongs_to_packages)
{
	struct kp_event energy = parsed("plain", "power/energy-pkg/");
	assert_string_equal(energy.unit, "Joules");
	assert_true(energy.scale == 0x1p-32);
	assert_true(kp_cpuset_count(&energy.cpumask) == 2 && kp_cpuset_has(&energy.cpumask, 8));

	struct kp_event loads = parsed("plain", "slow-loads");
	assert_true(loads.scale == 0 && !kp_event_is_uncore(&loads));
}

RUN_TESTS(cmocka_unit_test(energy_has_a_unit_and_belongs_to_packages),
	  cmocka_unit_test(generic_names), cmocka_unit_test(terms), cmocka_unit_test(modifiers),
	  cmocka_unit_test(rates), cmocka_unit_test(errors_name_the_cause_and_remedy),
	  cmocka_unit_test(lists), cmocka_unit_test(hybrid_intel), cmocka_unit_test(hybrid_arm),
	  cmocka_unit_test(cpus_of_the_wrong_kind_are_refused))
