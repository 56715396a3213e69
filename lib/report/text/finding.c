/* finding.c - the three lines that open a report: how busy the machine was, who kept it busy, and
 * in which code. */
#include <stdarg.h>

#include "base/text.h"
#include "report/notes/notes.h"
#include "report/output/shorten.h"
#include "report/query/kernel_functions.h"
#include "report/query/syscalls.h"
#include "report/text/section.h"
#include "report/text/system_stats.h"

/* Shares, in percent. */
enum {
	LEADING = 20,         /* of the busy time, for a process, driver or module to stand out */
	LEADING_FUNCTION = 8, /* of the busy time */
	MOST = 50,
	NEARLY_ALL = 90,
	SATURATED = 85, /* of one CPU */
	MIN_STEAL = 5,
};

enum {
	MIN_NAME_WIDTH = 16,
	LINE_SIZE = 512,
};

#define INDENT "  "

/* A line is a clause and then a full stop. Further clauses are added only if they fit. */
struct line {
	struct kp_writer *writer;
	char text[LINE_SIZE];
};

static size_t room_in(const struct line *line)
{
	return kp_sub_sat(line->writer->width, kp_text_width(line->text) + strlen("."));
}

/* False if the clause does not fit. The first clause of a line is shortened until it does. */
static KP_PRINTF(2, 3) bool append(struct line *line, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	KP_AUTO_FREE char *raw = kp_writer_vformat(line->writer, format, arguments);
	va_end(arguments);
	KP_AUTO_FREE char *clause = kp_escaped(raw ?: "", KP_ESCAPE_CONTROLS);
	size_t used = strlen(line->text);
	if (clause && !used)
		kp_shorten(clause, room_in(line));
	if (!clause || (used && kp_text_width(clause) > room_in(line)))
		return false;
	snprintf(line->text + used, sizeof line->text - used, "%s", clause);
	return true;
}

static void finish(struct line *line)
{
	size_t length = strlen(line->text);
	if (!length)
		return;
	snprintf(line->text + length, sizeof line->text - length, ".");
	kp_writer_put(line->writer, KP_STYLE_STRONG, 0, line->text, strlen(line->text));
	fputc('\n', line->writer->out);
}

struct name {
	char text[LINE_SIZE];
};

static struct name shortened(const char *text, size_t width)
{
	struct name name;
	KP_AUTO_FREE char *copy = kp_escaped(text, KP_ESCAPE_CONTROLS);
	if (copy)
		kp_shorten_name(copy, KP_MAX(width, (size_t)MIN_NAME_WIDTH));
	snprintf(name.text, sizeof name.text, "%s", copy ?: "");
	return name;
}

static double share_of(const struct kp_section *section, const struct kp_group *group)
{
	return kp_percent(group->value.weight, section->view->busy_weight_of[section->event]);
}

static double busy_percent(const struct kp_cpu_stats *cpu)
{
	return kp_percent(kp_cpu_stats_busy(cpu), kp_cpu_stats_elapsed(cpu));
}

static void describe_machine(const struct kp_view *view, struct line *line)
{
	const struct kp_profile *profile = view->profile;
	struct kp_cpu_stats total = kp_system_stats_total(&profile->system);
	const struct kp_cpu_stats *busiest = &total;
	KP_EACH(cpu, &profile->system.cpus)
		busiest = busy_percent(cpu) > busy_percent(busiest) ? cpu : busiest;
	bool all_cpus = profile->system.cpus.count >= profile->run.cpu_count;
	append(line, "Finding: The %s %.0f%% busy", all_cpus ? "machine was" : "sampled CPUs were",
	       busy_percent(&total));

	struct kp_cgroup throttled = kp_most_throttled(view);
	if (throttled.container)
		append(line, "; container %s hit its CPU limit",
		       kp_view_container(view, &throttled));
	else if (throttled.path)
		append(line, "; a cgroup hit its CPU limit");
	if (kp_cpu_state_percent(&total, KP_CPU_STEAL) >= MIN_STEAL)
		append(line, "; the hypervisor took another %.0f%%",
		       kp_cpu_state_percent(&total, KP_CPU_STEAL));
	if (busy_percent(busiest) >= SATURATED && busy_percent(&total) < SATURATED &&
	    !profile->parts.count)
		append(line, ", and CPU %u was %.0f%% busy", (unsigned int)busiest->cpu,
		       busy_percent(busiest));
}

static void describe_hits(const struct kp_view *view, struct line *line)
{
	const struct kp_profile *profile = view->profile;
	bool names_event = profile->event_count > 1 && view->busy_hits;
	append(line, "Finding: The %s %s%s%s",
	       profile->run.imported ? "recording has" : "target had",
	       kp_counted(view->busy_hits_of[view->main_event], "busy hit").text,
	       names_event ? " of " : "",
	       names_event ? profile->events[view->main_event].name : "");
}

static void describe_target(const struct kp_view *view, struct line *line)
{
	const struct kp_profile *profile = view->profile;
	double used = kp_view_cpus_used(view);
	struct kp_cgroup throttled = kp_most_throttled(view);
	struct kp_cpu_stats total = kp_system_stats_total(&profile->system);
	if (throttled.path)
		append(line, "Finding: The target was throttled for %s by a limit of %s",
		       kp_format_time(throttled.throttling.time).text,
		       kp_format_limit(&throttled.throttling).text);
	else if (kp_view_mostly_waited(view))
		append(line, "Finding: The target %s: it used %s of one CPU",
		       kp_view_waiting_words(view),
		       used < 0.001 ? "under 0.1%" : kp_format_percent(100 * used).text);
	else if (used >= 0)
		append(line, "Finding: The target used %.0f%% of one CPU", 100 * used);
	else
		describe_hits(view, line);
	if (!profile->run.imported && profile->run.duration)
		append(line, "; the machine was %.0f%% busy", busy_percent(&total));
}

/* What the shares are of. */
static struct name whole_of(const struct kp_section *section)
{
	const struct kp_profile *profile = section->view->profile;
	const struct kp_profile_event *event = &profile->events[section->event];
	return shortened(!kp_section_is_clock(section) ? event->name
			 : profile->coverage.one_mode  ? "the sampled time"
						       : "the busy time",
			 2 * (size_t)MIN_NAME_WIDTH);
}

static bool is_interrupt(const struct kp_view *view, const struct kp_bin *bin, const void *unused)
{
	(void)view;
	(void)unused;
	return kp_context_is_interrupt(bin->key.context);
}

/* The share includes the hits that fell on a process, which was merely interrupted. */
static void append_interrupts(const struct kp_section *section, struct line *line)
{
	KP_AUTO(kp_groups_deinit) struct kp_groups contexts;
	kp_section_groups(section, "context", (struct kp_selection){ .test = is_interrupt },
			  &contexts);
	const struct kp_group *first = contexts.rows.items;
	if (contexts.rows.count)
		append(line, INDENT "%s took %.0f%%",
		       first->bin->key.context == KP_CONTEXT_IRQ ? "Interrupt handlers"
								 : "Softirqs",
		       share_of(section, first));
}

static void describe_process(const struct kp_section *section, struct line *line)
{
	const struct kp_view *view = section->view;
	KP_AUTO(kp_groups_deinit) struct kp_groups comms;
	kp_section_groups_by(section, &kp_comm_field, (struct kp_selection){ .test = kp_is_busy },
			     &comms);
	if (!comms.rows.count)
		return;
	const struct kp_group *first = comms.rows.items;
	const char *comm = kp_view_comm_family(view, first->bin);
	struct name name = shortened(comm, 2 * (size_t)MIN_NAME_WIDTH);
	double share = share_of(section, first);
	size_t count = kp_section_count_processes(section, comm);
	struct kp_cell pid =
		kp_task_id_cell(&view->profile->catalog.processes, first->bin->key.process);
	if (share < LEADING)
		append(line, INDENT "No process stands out: %s leads with %.0f%%", name.text,
		       share);
	else if (strcmp(comm, KP_INTERRUPTS) == 0)
		append_interrupts(section, line);
	else if (count > 1 && strcmp(comm, kp_view_main_comm(view, first->bin)) != 0)
		append(line, INDENT "%s kernel threads (%s/*) took %.0f%%",
		       kp_format_count((double)count).text, name.text, share);
	else if (count > 1)
		append(line, INDENT "%s processes named %s took %.0f%%",
		       kp_format_count((double)count).text, name.text, share);
	else if (pid.number)
		append(line, INDENT "Process %s (pid %s) took %.0f%%", name.text,
		       kp_format_cell(pid).text, share);
	else
		append(line, INDENT "Process %s took %.0f%%", name.text, share);
	append(line, " of %s", whole_of(section).text);
	if (share >= LEADING && strcmp(comm, KP_INTERRUPTS) == 0) {
		append(line, ", mostly while no process was running");
		return;
	}

	const struct kp_cgroup *cgroup = kp_bin_cgroup(view->profile, first->bin);
	if (count == 1 && cgroup && cgroup->container)
		append(line, ", in container %s", kp_view_container(view, cgroup));
	if (comms.rows.count > 1 && share_of(section, first + 1) >= LEADING)
		append(line, "; %s took another %.0f%%", kp_view_comm_family(view, first[1].bin),
		       share_of(section, first + 1));
}

static bool has_same_code(const struct kp_view *view, const struct kp_bin *bin, const void *like)
{
	return kp_is_busy(view, bin, NULL) &&
	       kp_code_field.identity(view, bin) == kp_code_field.identity(view, like);
}

/* True if nearly all of a loadable driver's time is in its own module. */
static bool runs_own_code(const struct kp_section *section, const struct kp_group *code)
{
	KP_AUTO(kp_groups_deinit) struct kp_groups modules;
	kp_section_groups(section, "module",
			  (struct kp_selection){ has_same_code, .context = code->bin }, &modules);
	const struct kp_group *first = modules.rows.items;
	return modules.rows.count &&
	       kp_view_module_name(section->view, first->bin) ==
		       kp_view_driver_module(section->view, code->bin) &&
	       kp_percent(first->value.weight, code->value.weight) >= NEARLY_ALL;
}

static void append_code(const struct kp_section *section, const struct kp_group *code,
			struct line *line)
{
	const struct kp_view *view = section->view;
	const struct kp_driver *driver = kp_bin_driver(view->profile, code->bin);
	const struct kp_module *module = kp_bin_module(view->profile, code->bin);
	struct name name = shortened(kp_view_code_name(view, code->bin), room_in(line) / 3);
	double share = share_of(section, code);
	if (kp_driver_is_fallback(driver))
		append(line, INDENT "The kernel itself took %.0f%%", share);
	else if (driver && kp_starts_with(driver->name, "bpf_prog_"))
		append(line, INDENT "BPF program %s took %.0f%%", name.text, share);
	else if (kp_view_driver_module(view, code->bin))
		append(line, INDENT "%s %s took %.0f%%",
		       runs_own_code(section, code) ? "Driver" : "Calls to driver", name.text,
		       share);
	else if (driver)
		append(line, INDENT "Kernel subsystem %s took %.0f%%", name.text, share);
	else if (module && module->kind == KP_MODULE_JIT)
		append(line, INDENT "Code that a JIT compiler generated took %.0f%%", share);
	else if (module && module->kind == KP_MODULE_FILE && strstr(module->name, ".so"))
		append(line, INDENT "Library %s took %.0f%%", name.text, share);
	else if (module && kp_starts_with(module->name, kp_view_comm(view, code->bin)))
		append(line, INDENT "Code in the %s executable took %.0f%%", name.text, share);
	else
		append(line, INDENT "Code in %s took %.0f%%", name.text, share);
}

static bool kept_irqs_off(const struct kp_section *section, const struct kp_group *code)
{
	const struct kp_view *view = section->view;
	uint64_t weight = 0;
	KP_EACH(bin, &view->profile->bins) {
		if (bin->key.event == section->event && has_same_code(view, bin, code->bin) &&
		    kp_bin_had_irqs_off(view->profile, bin))
			weight += bin->value.weight;
	}
	return kp_percent(weight, code->value.weight) >= MOST;
}

/* If the name does not fit, its scopes are dropped before the function's own name is cut. */
static void append_named(const struct kp_section *section, const char *lead,
			 const struct kp_bin *function, const char *tail, struct line *line)
{
	const char *whole = kp_view_function_name(section->view, function);
	size_t room = kp_sub_sat(room_in(line), strlen(lead) + strlen(tail));
	const char *mark =
		kp_view_name_mark(section->view, function, kp_sub_sat(room, kp_text_width(whole)));
	room = kp_sub_sat(room, strlen(mark));
	struct name name = shortened(whole, room);
	KP_AUTO_FREE char *bare = kp_bare_name(whole);
	if (bare && !strstr(name.text, bare))
		name = shortened(bare, room);
	append(line, "%s%s%s%s", lead, name.text, mark, tail);
}

static struct name with_share(const char *words, double share)
{
	struct name tail;
	snprintf(tail.text, sizeof tail.text, "%s %.0f%%", words, share);
	return tail;
}

/* Beside a function that is hot itself, the time in its lock could be taken for a part of it. */
static bool append_function_and_lock(const struct kp_section *section,
				     const struct kp_groups *functions, const struct kp_group *user,
				     struct line *line)
{
	const struct kp_profile *profile = section->view->profile;
	KP_EACH(own, &functions->rows) {
		if (kp_bin_function(profile, own->bin) == kp_bin_function(profile, user->bin) &&
		    share_of(section, own) >= LEADING)
			return append(line, "; %s%s took %.0f%%, lock waits %.0f%% more",
				      kp_view_function_name(section->view, own->bin),
				      kp_view_name_mark(section->view, own->bin, 0),
				      share_of(section, own), share_of(section, user));
	}
	return false;
}

static void append_lock(const struct kp_section *section, const struct kp_groups *functions,
			const struct kp_group *lock, struct line *line)
{
	KP_AUTO_VEC kp_bin_list bins = { 0 };
	KP_AUTO(kp_groups_deinit) struct kp_groups users;
	kp_section_lock_users(section, lock->bin, &bins, &users);
	const struct kp_group *user = users.rows.items;
	double part = users.rows.count ? kp_percent(user->value.weight, lock->value.weight) : 0;
	bool waits = kp_bin_meaning(section->view->profile, lock->bin) == KP_MEANS_LOCK;
	if (waits && part >= MOST && append_function_and_lock(section, functions, user, line))
		return;
	if (append(line, "; %s alone took %.0f%%", waits ? "lock waits" : "held locks",
		   share_of(section, lock)) &&
	    part >= MOST)
		append_named(section, part >= NEARLY_ALL ? ", in " : ", mostly in ", user->bin, "",
			     line);
}

/* Waiting for a lock says more about the cause than a function that is a little hotter. */
static const struct kp_group *leading_function(const struct kp_section *section,
					       const struct kp_groups *functions)
{
	KP_EACH(function, &functions->rows) {
		if (share_of(section, function) >= LEADING &&
		    kp_bin_meaning(section->view->profile, function->bin) == KP_MEANS_LOCK)
			return function;
	}
	return functions->rows.items;
}

/* The words around the name are dropped before the name is shortened. */
static void append_hottest(const struct kp_section *section, const struct kp_group *function,
			   struct line *line)
{
	const struct kp_view *view = section->view;
	bool is_named = kp_function_is_named(kp_bin_function(view->profile, function->bin));
	const char *lead = is_named ? "; function " : "; unnamed function ";
	const char *verb = " alone took";
	size_t room = kp_sub_sat(
		room_in(line),
		kp_text_width(kp_view_function_name(view, function->bin)) +
			strlen(kp_view_name_mark(view, function->bin, KP_DEFAULT_MARK_ROOM)) +
			strlen(" 99%"));
	if (strlen(lead) + strlen(verb) > room)
		lead = "; ";
	if (strlen(lead) + strlen(verb) > room)
		verb = " took";
	append_named(section, lead, function->bin,
		     with_share(verb, share_of(section, function)).text, line);
}

static void append_function(const struct kp_section *section, const struct kp_group *code,
			    const struct kp_groups *functions, const struct kp_group *function,
			    struct line *line)
{
	enum kp_meaning meaning = kp_bin_meaning(section->view->profile, function->bin);
	if (meaning == KP_MEANS_LOCK || meaning == KP_MEANS_UNLOCK)
		append_lock(section, functions, function, line);
	else if (meaning == KP_MEANS_ITSELF ||
		 !append(line, ", %s %s",
			 2 * function->value.weight > code->value.weight ? "mostly" : "partly",
			 kp_meaning_text(meaning)))
		append_hottest(section, function, line);
}

static bool is_in_syscall(const struct kp_view *view, const struct kp_bin *bin, const void *unused)
{
	(void)unused;
	return kp_bin_syscall(view->profile, bin);
}

/* The kernel's work for one call is often spread over many subsystems. */
static void describe_spread(const struct kp_section *section, struct line *line)
{
	KP_AUTO(kp_groups_deinit) struct kp_groups calls;
	kp_section_groups(section, "syscall", (struct kp_selection){ .test = is_in_syscall },
			  &calls);
	double share = calls.rows.count ? share_of(section, calls.rows.items) : 0;
	const char *call = share >= LEADING
				   ? kp_bin_syscall(section->view->profile, calls.rows.items->bin)
				   : NULL;
	if (!call)
		append(line, INDENT "No driver, library or function stands out");
	else if (strcmp(call, KP_FAULT) == 0)
		append(line, INDENT "Page faults took %.0f%%; no driver or function stands out",
		       share);
	else
		append(line, INDENT "System call %s took %.0f%%; no driver or function stands out",
		       call, share);
}

static void describe_code(const struct kp_section *section, struct line *line)
{
	KP_AUTO(kp_groups_deinit) struct kp_groups all;
	kp_section_groups_by(section, &kp_code_field, (struct kp_selection){ .test = kp_is_busy },
			     &all);
	const struct kp_group *code = all.rows.items;
	if (!all.rows.count || share_of(section, code) < LEADING) {
		describe_spread(section, line);
		return;
	}
	append_code(section, code, line);
	if (kept_irqs_off(section, code))
		append(line, " and kept interrupts off");

	KP_AUTO(kp_groups_deinit) struct kp_groups functions;
	kp_section_groups(section, "function",
			  (struct kp_selection){ has_same_code, .context = code->bin }, &functions);
	const struct kp_group *first = leading_function(section, &functions);
	if (!functions.rows.count || share_of(section, first) < LEADING_FUNCTION)
		append(line, ", spread over many functions");
	else if (kp_bin_function(section->view->profile, first->bin))
		append_function(section, code, &functions, first, line);
}

/* Unsampled time is measured with the timer, which need not be the main event. */
static void describe_unsampled(const struct kp_view *view, struct line *line)
{
	const struct kp_profile *profile = view->profile;
	uint32_t timer = kp_profile_timer(profile);
	if (profile->coverage.remedy || profile->coverage.traced || timer == KP_NONE ||
	    profile->events[timer].throttles)
		return;
	const struct kp_section *section =
		&(struct kp_section){ view, line->writer, (uint8_t)timer };
	KP_AUTO(kp_groups_deinit) struct kp_groups all;
	kp_section_groups_by(section, &kp_code_field, (struct kp_selection){ .test = kp_is_busy },
			     &all);
	if (all.rows.count && all.rows.items->value.hits >= KP_MIN_EVENT_HITS &&
	    kept_irqs_off(section, all.rows.items))
		append(line, INDENT "The likely cause is %s, which was seen with interrupts off",
		       kp_view_code_name(section->view, all.rows.items->bin));
	else
		append(line,
		       INDENT "The likely cause is an interrupt handler that runs long or often");
}

/* All of a probe's hits are in the probed function, so its caller is what matters. */
static void describe_caller(const struct kp_section *section, struct line *line)
{
	KP_AUTO(kp_groups_deinit) struct kp_groups callers;
	kp_section_groups(section, "caller", (struct kp_selection){ 0 }, &callers);
	if (!callers.rows.count)
		return;
	struct kp_bin caller = *callers.rows.items->bin;
	if (!kp_view_to_caller(section->view, &caller))
		return;
	append(line, INDENT "The most frequent caller");
	append_named(section, " is ", &caller,
		     with_share(", with", share_of(section, callers.rows.items)).text, line);
}

void kp_write_finding(const struct kp_section *section)
{
	const struct kp_view *view = section->view;
	const struct kp_profile *profile = view->profile;
	const struct kp_coverage *coverage = &profile->coverage;
	struct line lines[] = { { section->writer, "" },
				{ section->writer, "" },
				{ section->writer, "" } };
	if (kp_view_is_whole_system(view))
		describe_machine(view, &lines[0]);
	else
		describe_target(view, &lines[0]);

	double unsampled = kp_percent(coverage->unsampled, coverage->unsampled + coverage->sampled);
	bool is_probe = kp_is_probe(&profile->events[section->event]);
	if (kp_view_is_whole_system(view) && kp_view_mostly_waited(view)) {
		append(&lines[1], INDENT "Nothing stands out: the CPUs were almost idle");
	} else if (unsampled >= MOST && !coverage->narrowed && !kp_view_mostly_waited(view)) {
		append(&lines[1],
		       INDENT "%.0f%% of the busy time could not be sampled; the reason is below",
		       unsampled);
		describe_unsampled(view, &lines[2]);
	} else if (view->busy_hits_of[section->event] < (is_probe ? 1 : KP_MIN_EVENT_HITS)) {
		append(&lines[1], INDENT "Nothing stands out: there are too few hits");
	} else {
		describe_process(section, &lines[1]);
		(is_probe ? describe_caller : describe_code)(section, &lines[2]);
	}
	for (size_t i = 0; i < KP_COUNT(lines); i++)
		finish(&lines[i]);
	fputc('\n', section->writer->out);
}
