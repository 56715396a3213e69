#include "profile/data/profile.h"

#include <stdarg.h>

#include "base/macros.h"

int kp_profile_init(struct kp_profile *profile, struct kp_error *err)
{
	*profile = (struct kp_profile){ .coverage.sampler = "perf", .has_driver_frames = true };
	return kp_catalog_init(&profile->catalog) ? 0 : kp_no_memory(err);
}

void kp_profile_clear(struct kp_profile *profile)
{
	kp_system_stats_deinit(&profile->system);
	kp_vec_deinit(&profile->bins);
	kp_vec_deinit(&profile->sites);
	kp_vec_deinit(&profile->frames);
	kp_vec_deinit(&profile->inlined_calls.of_site);
	kp_vec_deinit(&profile->warnings);
}

void kp_profile_deinit(struct kp_profile *profile)
{
	kp_vec_deinit(&profile->parts);
	kp_profile_clear(profile);
	kp_catalog_deinit(&profile->catalog);
	kp_vec_deinit(&profile->functions);
	kp_vec_deinit(&profile->clues);
	kp_vec_deinit(&profile->lines);
	kp_excerpts_deinit(&profile->excerpts);
}

bool kp_profile_take_bins(struct kp_profile *profile, struct kp_bins *bins)
{
	profile->coverage.least_detail = KP_MAX(profile->coverage.least_detail, bins->least_detail);
	if (!kp_bins_take(bins, &profile->bins))
		return false;
	kp_stacks_take(&bins->stacks, &profile->sites, &profile->frames);
	return true;
}

bool kp_profile_warn(struct kp_profile *profile, const char *format, ...)
{
	char *text;
	va_list arguments;
	va_start(arguments, format);
	KP_AUTO_FREE char *owned = vasprintf(&text, format, arguments) < 0 ? NULL : text;
	va_end(arguments);
	const char *warning = owned ? kp_intern(profile->catalog.strings, owned) : NULL;
	KP_EACH(earlier, &profile->warnings) {
		if (*earlier == warning)
			return true;
	}
	return warning && (profile->warnings.count >= KP_MAX_WARNINGS ||
			   kp_vec_push(&profile->warnings, warning));
}

static uint32_t code_site_of(const struct kp_profile *profile, const struct kp_bin *bin)
{
	const struct kp_inlined_calls *calls = &profile->inlined_calls;
	bool is_call = calls->of_site.count && bin->key.site >= calls->first_site;
	return is_call ? bin->key.code_site : bin->key.site;
}

uint64_t kp_bin_address(const struct kp_profile *profile, const struct kp_bin *bin)
{
	return profile->sites.items[code_site_of(profile, bin)].address;
}

bool kp_bin_to_caller(const struct kp_profile *profile, struct kp_bin *bin)
{
	uint32_t call = kp_inlined_call_of(profile, bin->key.site);
	if (call != KP_NONE) {
		bin->key.code_site = code_site_of(profile, bin);
		bin->key.site = call;
		return true;
	}
	if (bin->key.callers == KP_NONE)
		return false;
	struct kp_driver_frames *driver = &bin->key.driver_frames;
	if (kp_context_is_kernel_mode(bin->key.context)) {
		bin->key.above_driver |= !driver->outermost;
		*driver = (struct kp_driver_frames){ (uint8_t)kp_sub_sat(driver->innermost, 1),
						     (uint8_t)kp_sub_sat(driver->outermost, 1) };
	}
	const struct kp_frame *frame = &profile->frames.items[bin->key.callers];
	bin->key.site = frame->site;
	bin->key.callers = frame->caller;
	return true;
}

const struct kp_module *kp_bin_module(const struct kp_profile *profile, const struct kp_bin *bin)
{
	uint32_t module = kp_bin_site(profile, bin)->module;
	return module == KP_NONE ? NULL : &profile->catalog.modules.items[module];
}

const struct kp_driver *kp_bin_driver(const struct kp_profile *profile, const struct kp_bin *bin)
{
	if (bin->key.driver == KP_NONE || !kp_context_is_kernel_mode(bin->key.context))
		return NULL;
	return &profile->catalog.drivers.items[bin->key.driver];
}

const struct kp_cgroup *kp_bin_cgroup(const struct kp_profile *profile, const struct kp_bin *bin)
{
	return bin->key.cgroup == KP_NONE ? NULL : &profile->catalog.cgroups.items[bin->key.cgroup];
}

const struct kp_function *kp_bin_function(const struct kp_profile *profile,
					  const struct kp_bin *bin)
{
	uint32_t function = kp_bin_site(profile, bin)->function;
	return function == KP_NONE ? NULL : &profile->functions.items[function];
}

uint32_t kp_site_host(const struct kp_profile *profile, const struct kp_site *site)
{
	bool inlined = site->function != KP_NONE &&
		       profile->functions.items[site->function].named_by == KP_NAME_INLINED;
	return inlined ? site->outer_function : site->function;
}

bool kp_bin_is_kernel_code(const struct kp_profile *profile, const struct kp_bin *bin)
{
	const struct kp_module *module = kp_bin_module(profile, bin);
	return module && kp_module_is_kernel_code(module);
}

bool kp_bin_is_marker(const struct kp_profile *profile, const struct kp_bin *bin)
{
	const struct kp_module *module = kp_bin_module(profile, bin);
	return module && module->kind == KP_MODULE_MARKER;
}

size_t kp_profile_probe_count(const struct kp_profile *profile)
{
	size_t count = 0;
	for (size_t event = 0; event < profile->event_count; event++)
		count += kp_is_probe(&profile->events[event]);
	return count;
}

bool kp_profile_has_kind(const struct kp_profile *profile, enum kp_event_kind kind)
{
	for (size_t event = 0; event < profile->event_count; event++) {
		if (profile->events[event].kind == kind)
			return true;
	}
	return false;
}

uint32_t kp_profile_timer(const struct kp_profile *profile)
{
	for (uint32_t event = 0; event < profile->event_count; event++) {
		if (profile->events[event].kind == KP_EVENT_CPU_TIME)
			return event;
	}
	return KP_NONE;
}

bool kp_find_event(const struct kp_profile *profile, const char *name, uint8_t *index)
{
	for (*index = 0; *index < profile->event_count; ++*index) {
		if (strcmp(profile->events[*index].name, name) == 0)
			return true;
	}
	return false;
}

size_t kp_count_common_events(const struct kp_profile *old, const struct kp_profile *new,
			      struct kp_error *err)
{
	size_t count = 0;
	uint8_t ignored;
	for (size_t i = 0; i < old->event_count; i++)
		count += kp_find_event(new, old->events[i].name, &ignored);
	if (!count)
		kp_error_set(err, 0,
			     "the profiles have no event in common: the old has %s, and the new %s",
			     old->events[0].name, new->events[0].name);
	return count;
}

#define BYTES_OF(vec) ((vec).count * sizeof *(vec).items)

size_t kp_profile_memory(const struct kp_profile *profile)
{
	const size_t name_size = 32; /* the smallest allocation */
	size_t tasks = profile->catalog.processes.count + profile->catalog.threads.count;
	return BYTES_OF(profile->bins) + BYTES_OF(profile->sites) + BYTES_OF(profile->frames) +
	       BYTES_OF(profile->functions) + BYTES_OF(profile->lines) +
	       tasks * sizeof(struct kp_task) + (tasks + profile->functions.count) * name_size;
}

uint64_t kp_profile_lost(const struct kp_profile *profile)
{
	uint64_t lost = 0;
	for (size_t i = 0; i < profile->event_count; i++)
		lost += profile->events[i].lost;
	return lost;
}

void kp_put_target(const struct kp_target *target, const char *prefix,
		   void (*put_comm)(pid_t pid, FILE *out), FILE *out)
{
	const char *separator = prefix;
	KP_EACH(pid, &target->pids) {
		fprintf(out, "%spid %d", separator, *pid);
		if (put_comm)
			put_comm(*pid, out);
		separator = ", ";
	}
	if (target->children)
		fputs(" and descendants", out);
	KP_EACH(name, &target->names) {
		fprintf(out, "%sprocesses named %s", separator, *name);
		separator = ", ";
	}
	bool listed = target->pids.count || target->names.count;
	if (target->cgroup)
		fprintf(out, "%scgroup %s", listed ? " in " : prefix, target->cgroup);
	if (*target->container.text)
		fprintf(out, "%scontainer %.*s", listed ? " in " : prefix,
			KP_SHORT_CONTAINER_ID_LENGTH, target->container.text);
}

void kp_put_scope(const struct kp_cpuset *cpus, bool user_mode, bool kernel_mode, FILE *out)
{
	const char *separator = kp_cpuset_count(cpus) > 1 ? " on CPUs " : " on CPU ";
	KP_EACH_CPU(cpu, cpus) {
		bool continues = cpu && kp_cpuset_has(cpus, cpu - 1);
		if (!continues)
			fprintf(out, "%s%u", separator, cpu);
		else if (!kp_cpuset_has(cpus, cpu + 1))
			fprintf(out, "-%u", cpu);
		separator = ",";
	}
	if (!user_mode || !kernel_mode)
		fputs(user_mode ? ", user mode" : ", kernel mode", out);
}
