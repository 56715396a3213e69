/* saving.c - check that a profile survives saving and loading.
 *
 * The comparison lists the members itself, so that it catches a member that the schema leaves out.
 */
#include "base/file.h"
#include "profile/pprof/pprof.h"
#include "properties.h"

/* NULL and "" are saved alike. */
#define SAME_TEXT(member) insist(strcmp(a->member ?: "", b->member ?: "") == 0)
#define SAME(member) insist(a->member == b->member)

/* Checks the items of a list in pairs, which the statements see as `a` and `b`. */
#define SAME_LIST(first, second, list, ...)                  \
	insist((first)->list.count == (second)->list.count); \
	for (size_t i = 0; i < (first)->list.count; i++) {   \
		__auto_type a = &(first)->list.items[i];     \
		__auto_type b = &(second)->list.items[i];    \
		__VA_ARGS__;                                 \
	}

static void compare_runs(const struct kp_run *a, const struct kp_run *b)
{
	SAME_TEXT(host), SAME_TEXT(kernel), SAME_TEXT(machine), SAME_TEXT(command_line);
	SAME_TEXT(target), SAME(cpu_count), SAME(started), SAME(duration), SAME(imported);
	SAME(target_type);
}

static void compare_events(const struct kp_profile_event *a, const struct kp_profile_event *b)
{
	SAME_TEXT(name), SAME(rate.frequency), SAME(rate.period), SAME(kind), SAME(lost);
	SAME(throttles), SAME(throttled), SAME(multiplexed), SAME(scope.no_user_mode);
	SAME(scope.no_kernel_mode), SAME(scope.first_cpu), SAME(scope.cpu_count), SAME(scope.runs);
}

static void compare_modules(const struct kp_module *a, const struct kp_module *b)
{
	SAME(kind), SAME_TEXT(name), SAME_TEXT(path), SAME(file_offsets), SAME(mapped_offset);
	SAME(mapped_size), SAME(stripped), SAME_TEXT(problem), SAME_TEXT(remedy),
		SAME_TEXT(package);
	insist(kp_build_id_equal(&a->build_id, &b->build_id));
}

static void compare_catalogs(const struct kp_catalog *first, const struct kp_catalog *second)
{
	SAME_LIST(first, second, modules, compare_modules(a, b));
	SAME_LIST(first, second, drivers, SAME_TEXT(name), SAME(guessed));
	SAME_LIST(first, second, processes, SAME_TEXT(name), SAME(id), SAME_TEXT(command));
	SAME_LIST(first, second, threads, SAME_TEXT(name), SAME(id));
	SAME_LIST(first, second, cgroups, SAME_TEXT(path), SAME_TEXT(container),
		  SAME_TEXT(container_host), SAME_TEXT(throttling.cgroup), SAME(throttling.quota),
		  SAME(throttling.period), SAME(throttling.periods),
		  SAME(throttling.throttled_periods), SAME(throttling.time));
}

static void compare_excerpts(const struct kp_excerpt *first, const struct kp_excerpt *second)
{
	SAME_LIST(first, second, bytes, insist(*a == *b));
	SAME_LIST(first, second, labels, SAME(address), SAME_TEXT(name));
	SAME_LIST(first, second, marks, SAME(address), SAME(line));
}

static void compare_aliases(const struct kp_aliases *a, const struct kp_aliases *b)
{
	insist(!a == !b);
	if (!a || !b)
		return;
	SAME(count), SAME(distinct);
	for (uint32_t i = 0; i < a->count; i++)
		SAME_TEXT(names[i]);
}

static void compare_code(const struct kp_profile *first, const struct kp_profile *second)
{
	SAME_LIST(first, second, functions, SAME(start), SAME(end), SAME_TEXT(name),
		  insist(kp_function_origin(a) == kp_function_origin(b)),
		  compare_aliases(a->aliases, b->aliases));
	SAME_LIST(first, second, sites, SAME(address), SAME(module), SAME(function), SAME(line));
	SAME_LIST(first, second, lines, SAME_TEXT(file), SAME(number), SAME_TEXT(inlined),
		  SAME(caller));
	SAME_LIST(first, second, clues, SAME(function), SAME(kind), SAME_TEXT(text), SAME(number));
	SAME_LIST(first, second, excerpts, SAME(function), SAME(machine), SAME(start),
		  compare_excerpts(a, b));
}

/* Loading renumbers the frames, so this compares the sites on the stacks. */
static void compare_bins(const struct kp_profile *first, struct kp_bin a,
			 const struct kp_profile *second, struct kp_bin b)
{
	for (bool more = true; more;) {
		struct kp_bin renumbered = a;
		renumbered.key.callers = b.key.callers;
		insist(memcmp(&renumbered, &b, sizeof b) == 0);
		more = kp_bin_to_caller(first, &a);
		insist(kp_bin_to_caller(second, &b) == more);
	}
}

static void compare_profiles(const struct kp_profile *first, const struct kp_profile *second)
{
	compare_runs(&first->run, &second->run);
	insist(first->event_count == second->event_count &&
	       first->has_stacks == second->has_stacks);
	for (size_t i = 0; i < first->event_count; i++)
		compare_events(&first->events[i], &second->events[i]);
	insist(strcmp(first->coverage.sampler, second->coverage.sampler) == 0);
	compare_catalogs(&first->catalog, &second->catalog);
	compare_code(first, second);
	insist(memcmp(first->system.counters, second->system.counters,
		      sizeof first->system.counters) == 0);
	SAME_LIST(first, second, system.cpus, insist(memcmp(a, b, sizeof *a) == 0));
	SAME_LIST(first, second, parts, compare_runs(a, b));
	SAME_LIST(first, second, warnings, insist(strcmp(*a, *b) == 0));
	SAME_LIST(first, second, bins, compare_bins(first, *a, second, *b));
}

static int take_only(void *context, struct kp_profile *profile, struct kp_error *err)
{
	(void)err;
	struct kp_profile *loaded = context;
	insist(!loaded->event_count);
	*loaded = *profile;
	*profile = (struct kp_profile){ 0 };
	return 0;
}

int load_one(struct kp_input input, struct kp_profile *profile, struct kp_error *err)
{
	return kp_profile_load(input, take_only, profile, err);
}

void check_saving(struct kp_profile *profile)
{
	struct kp_error err;
	int fd = kp_memfd_from(NULL, 0);
	KP_AUTO_FCLOSE FILE *file = fdopen(fd, "r");
	insist(file && kp_profile_save(profile, fd, &err) == 0 && lseek(fd, 0, SEEK_SET) == 0);

	KP_AUTO(kp_profile_deinit) struct kp_profile loaded = { 0 };
	insist(load_one((struct kp_input){ .stream = file, .name = "" }, &loaded, &err) == 0);
	compare_profiles(profile, &loaded);
}
