/* next_command.c - the last line of a report: a command that goes closer to the hot code. */
#include <limits.h>

#include "base/text.h"
#include "code/symbols/name_match.h"
#include "report/notes/notes.h"
#include "report/notes/runtimes.h"
#include "report/output/shorten.h"
#include "report/text/section.h"

enum {
	MIN_CUT_PERCENT = 25 /* with this many stacks cut, the callers cannot be trusted */
};

/* `purpose` completes "The command below". */
static void suggest(struct kp_writer *writer, const struct kp_rerun *rerun, const char *more,
		    const char *purpose)
{
	KP_AUTO_FREE char *line = kp_writer_format(writer, "Next: %s%s%s%s", rerun->head ?: "",
						   *more ? " " : "", more, rerun->tail ?: "");
	if (!line)
		return;
	fputc('\n', writer->out);
	kp_writer_line(writer, KP_STYLE_PLAIN, "The command below %s.", purpose);
	/* A command that was wrapped could not be pasted. */
	size_t width = writer->width;
	if (rerun->head && (rerun->from_file || !*more || strlen(line) <= width)) {
		writer->width = SIZE_MAX;
		kp_writer_paragraph(writer, (struct kp_paragraph){ 0 }, "%s", line);
		writer->width = width;
	} else {
		kp_writer_line(writer, KP_STYLE_PLAIN, "Next: run it again with %s", more);
	}
}

/* A zoom matches a function without its argument list, which is the last text in parentheses. */
static size_t length_without_arguments(const char *name)
{
	const char *at = strrchr(name, ')');
	for (int depth = 0; at && at > name; at--) {
		depth += (*at == ')') - (*at == '(');
		if (!depth)
			return (size_t)(at - name);
	}
	return strlen(name);
}

/* The shortest zoom pattern that matches the first function and none of the others. */
static char *pattern_for_first(const struct kp_view *view, const struct kp_groups *functions)
{
	const char *name = kp_view_function_name(view, functions->rows.items[0].bin);
	KP_AUTO_FREE char *bare = kp_bare_name(name);
	for (size_t i = 1; bare && i < functions->rows.count; i++) {
		KP_AUTO_FREE char *other =
			kp_bare_name(kp_view_function_name(view, functions->rows.items[i].bin));
		if (other && strcmp(other, bare) == 0)
			return strndup(name, length_without_arguments(name));
	}
	return KP_TAKE(bare);
}

/* `module` may be a driver. `function` is NULL for all of it. */
static void suggest_zoom(const struct kp_section *section, const char *module, const char *function)
{
	char name[NAME_MAX + 1];
	kp_short_module_name(module, name, sizeof name);
	for (char *colon; (colon = strchr(name, ':'));)
		*colon = '?';
	KP_AUTO_FREE char *zoom = kp_writer_format(section->writer, "%s%s%s", name,
						   function ? ":" : "", function ?: "");
	const char *words[] = { "-z", zoom ?: "", "--annotate" };
	KP_AUTO_FREE char *more = kp_shell_join(words, function ? 3 : 2);
	const char *event = section->view->profile->events[section->event].name;
	KP_AUTO_FREE char *purpose =
		kp_section_is_clock(section)
			? kp_writer_format(section->writer,
					   "shows the code that took the most time in more detail")
			: kp_writer_format(section->writer, "zooms into the code with the most %s",
					   event);
	if (more && purpose)
		suggest(section->writer, &section->view->options->rerun, more,
			function ? "shows the instructions of the hottest function" : purpose);
	section->writer->failed |= !more;
}

static bool can_be_annotated(const struct kp_view *view, const struct kp_bin *bin,
			     const void *unused)
{
	if (!kp_is_zoomed_function(view, bin, unused))
		return false;
	/* A name is assumed only if its code cannot be read, and few runtimes dump their code. */
	const struct kp_function *function = kp_bin_function(view->profile, bin);
	return function->bounded_by != KP_BOUNDS_ASSUMED && function->named_by != KP_NAME_JIT;
}

/* All of a probe's hits are on first instructions, so there is nothing to zoom in on. */
static void suggest_paths(const struct kp_section *section)
{
	const struct kp_view *view = section->view;
	const struct kp_rerun *rerun = &view->options->rerun;
	if (view->busy_hits && view->profile->has_stacks)
		suggest(section->writer, rerun, "-f svg -o kprof.svg", "draws a flame graph");
	else if (view->busy_hits && !rerun->from_file)
		suggest(section->writer, rerun, "-g", "adds call stacks");
}

static void suggest_html(const struct kp_section *section)
{
	const struct kp_rerun *rerun = &section->view->options->rerun;
	if (rerun->from_file)
		suggest(section->writer, rerun, "-f html -o kprof.html",
			"writes a page to explore in a browser");
}

/* False unless this run missed what matters. If another run would see it, suggests that run. */
static bool suggest_other_run(const struct kp_section *section)
{
	const struct kp_view *view = section->view;
	const struct kp_profile *profile = view->profile;
	struct kp_rerun rerun = view->options->rerun;
	if (rerun.from_file)
		rerun = (struct kp_rerun){ .wakeups = rerun.wakeups };
	if (kp_view_mostly_waited(view)) {
		if (profile->coverage.children)
			suggest(section->writer, &rerun, "--children", "samples the children too");
		else if (rerun.wakeups)
			suggest(section->writer,
				&(struct kp_rerun){ .head = rerun.wakeups,
						    .tail = view->options->rerun.tail },
				"", "shows what the target waits for");
		return true;
	}
	/* A zoom would show only the smaller part of the time. A note has the remedy. */
	if (profile->coverage.unsampled > profile->coverage.sampled && !profile->coverage.remedy &&
	    !profile->coverage.traced)
		return true;
	struct kp_share too_deep = kp_count_truncations(view).of[KP_TRUNCATED_DEEP];
	if (kp_share_percent(view, &too_deep) < MIN_CUT_PERCENT || profile->run.imported ||
	    !kp_can_copy_more_stack(profile))
		return false;
	suggest(section->writer, &rerun, "--stack-size 63K", "copies more of each stack");
	return true;
}

static void suggest_function(const struct kp_section *section)
{
	const struct kp_view *view = section->view;
	KP_AUTO(kp_groups_deinit) struct kp_groups groups;
	kp_section_groups(section, "function", (struct kp_selection){ .test = can_be_annotated },
			  &groups);
	if (!groups.rows.count) {
		suggest_html(section);
		return;
	}
	KP_AUTO_FREE char *function = pattern_for_first(view, &groups);
	section->writer->failed |= !function;
	suggest_zoom(section, kp_view_module_name(view, groups.rows.items->bin), function);
}

static bool has_names(const struct kp_view *view, const struct kp_bin *bin, const void *unused)
{
	return kp_has_function(view, bin, unused) || kp_is_unnamed_jit(view, bin, unused);
}

static uint64_t unnamed_jit_weight(const struct kp_section *section)
{
	KP_AUTO(kp_groups_deinit) struct kp_groups groups;
	kp_section_groups(section, "module", (struct kp_selection){ .test = kp_is_unnamed_jit },
			  &groups);
	return kp_groups_total(&groups).value.weight;
}

static void suggest_code(const struct kp_section *section)
{
	const struct kp_view *view = section->view;
	KP_AUTO(kp_groups_deinit) struct kp_groups groups;
	kp_section_groups_by(section, &kp_code_field, (struct kp_selection){ .test = has_names },
			     &groups);
	if (!groups.rows.count)
		return;
	const struct kp_bin *hottest = groups.rows.items->bin;
	/* A zoom into an interpreter, or into generated code with no names, shows nothing useful. A
	 * note says how to get the names. */
	const struct kp_module *module = kp_bin_module(view->profile, hottest);
	if (module->kind == KP_MODULE_JIT &&
	    2 * unnamed_jit_weight(section) > groups.rows.items->value.weight)
		return;
	const struct kp_driver *driver = kp_bin_driver(view->profile, hottest);
	/* What no driver asked for is mostly the cost of entering the kernel. */
	if (kp_driver_is_fallback(driver) && view->profile->has_driver_frames &&
	    !view->profile->run.imported)
		suggest(section->writer, &view->options->rerun, "--by syscall",
			"sums the time by system call");
	else if (!kp_is_interpreter(module))
		suggest_zoom(section, kp_view_code_name(view, hottest), NULL);
	else if (!view->options->rerun.from_file &&
		 view->profile->run.target_type != KP_TARGET_COMMAND)
		suggest(section->writer, &view->options->rerun, "--by command",
			"shows the command line of each process");
}

void kp_write_next(const struct kp_section *section)
{
	const struct kp_view *view = section->view;
	if (kp_is_probe(&view->profile->events[section->event]))
		suggest_paths(section);
	else if ((!view->options->zooms.count && suggest_other_run(section)) || !view->busy_hits)
		return;
	else if (view->options->annotate)
		suggest_html(section);
	else if (view->options->zooms.count)
		suggest_function(section);
	else
		suggest_code(section);
}
