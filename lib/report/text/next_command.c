/* next_command.c - the last line of a report: a command that goes closer to the hot code. */
#include <limits.h>

#include "base/text.h"
#include "code/symbols/name_match.h"
#include "report/output/shorten.h"
#include "report/text/section.h"

static void suggest(struct kp_writer *writer, const struct kp_rerun *rerun, const char *more)
{
	KP_AUTO_FREE char *line = kp_writer_format(writer, "Next: %s %s%s", rerun->head ?: "", more,
						   rerun->tail ?: "");
	if (!line)
		return;
	fputc('\n', writer->out);
	/* A command that was wrapped could not be pasted. */
	size_t width = writer->width;
	if (rerun->head && (rerun->from_file || strlen(line) <= width)) {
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

/* `function` is NULL for all of the module. */
static void suggest_zoom(const struct kp_section *section, const struct kp_module *module,
			 const char *function)
{
	char name[NAME_MAX + 1];
	kp_short_module_name(module->name, name, sizeof name);
	for (char *colon; (colon = strchr(name, ':'));)
		*colon = '?';
	KP_AUTO_FREE char *zoom = kp_writer_format(section->writer, "%s%s%s", name,
						   function ? ":" : "", function ?: "");
	const char *words[] = { "-z", zoom ?: "", "--annotate" };
	KP_AUTO_FREE char *more = kp_shell_join(words, function ? 3 : 2);
	if (more)
		suggest(section->writer, &section->view->options->rerun, more);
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
		suggest(section->writer, rerun, "-f svg -o kprof.svg");
	else if (view->busy_hits && !rerun->from_file)
		suggest(section->writer, rerun, "-g");
}

static void suggest_html(const struct kp_section *section)
{
	const struct kp_rerun *rerun = &section->view->options->rerun;
	if (rerun->from_file)
		suggest(section->writer, rerun, "-f html -o kprof.html");
}

static bool is_unnamed_jit(const struct kp_view *view, const struct kp_bin *bin, const void *unused)
{
	const struct kp_module *module = kp_bin_module(view->profile, bin);
	return module && module->kind == KP_MODULE_JIT && !kp_has_function(view, bin, unused);
}

/* If so, a note says how to get names, and a zoom would lead away from the hot code. */
static bool unnamed_jit_outweighs(const struct kp_section *section, const struct kp_group *module)
{
	KP_AUTO(kp_groups_deinit) struct kp_groups groups;
	kp_section_groups(section, "module", (struct kp_selection){ .test = is_unnamed_jit },
			  &groups);
	return kp_groups_total(&groups).value.weight > module->value.weight;
}

void kp_write_next(const struct kp_section *section)
{
	const struct kp_view *view = section->view;
	if (kp_is_probe(&view->profile->events[section->event])) {
		suggest_paths(section);
		return;
	}
	if (view->options->annotate) {
		if (view->busy_hits)
			suggest_html(section);
		return;
	}
	bool zoomed = view->options->zooms.count;
	KP_AUTO(kp_groups_deinit) struct kp_groups groups;
	kp_section_groups(
		section, zoomed ? "function" : "module",
		(struct kp_selection){ .test = zoomed ? can_be_annotated : kp_has_function },
		&groups);
	if (zoomed && !groups.rows.count && view->busy_hits)
		suggest_html(section);
	if (!groups.rows.count || (!zoomed && unnamed_jit_outweighs(section, groups.rows.items)))
		return;
	const struct kp_bin *hottest = groups.rows.items[0].bin;
	KP_AUTO_FREE char *function = zoomed ? pattern_for_first(view, &groups) : NULL;
	section->writer->failed |= zoomed && !function;
	suggest_zoom(section, kp_bin_module(view->profile, hottest), function);
}
