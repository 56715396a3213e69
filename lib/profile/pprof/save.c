/* save.c - write the parts of a profile, each before the parts that refer to it. */
#include "base/clock.h"
#include "base/macros.h"
#include "profile/pprof/pprof.h"
#include "profile/pprof/wire_writer.h"

enum {
	MAX_INLINED = 64, /* lines at one site; only other pprof readers use them */
	LABEL_COUNT = 4,
};

typedef KP_VEC(uint64_t) numbers;

static void write_object(struct kp_wire_writer *writer, const struct kp_part *part,
			 const void *object)
{
	const ProtobufCMessageDescriptor *type = kp_top_field(part->field)->descriptor;
	KP_AUTO_FREE ProtobufCMessage *message = malloc(type->sizeof_message);
	writer->out_of_memory |= !message;
	if (!message)
		return;
	protobuf_c_message_init(type, message);
	kp_wire_writer_fill(writer, part->members, object, message);
	kp_write_message(writer, part->field, message);
}

static void write_plain_parts(struct kp_wire_writer *writer, const struct kp_profile *profile,
			      bool after_sites)
{
	for (const struct kp_part *part = kp_plain_parts; part->field; part++) {
		KP_VEC(const char) list = { (const char *)profile + part->offset, 1, 0 };
		if (part->item_size)
			memcpy(&list, list.items, sizeof list);
		for (size_t i = 0; part->after_sites == after_sites && i < list.count; i++)
			write_object(writer, part, list.items + i * part->item_size);
	}
}

static void write_value_type(struct kp_wire_writer *writer, const char *field, const char *type,
			     const char *unit)
{
	Kprof__ValueType message = KPROF__VALUE_TYPE__INIT;
	message.type = kp_wire_writer_text(writer, type);
	message.unit = kp_wire_writer_text(writer, unit);
	kp_write_message(writer, field, &message.base);
}

static const char *unit_of(const struct kp_profile_event *event)
{
	return kp_measures_time(event) ? "nanoseconds" : "count";
}

static bool has_bytes(const struct kp_profile *profile)
{
	KP_EACH(bin, &profile->bins) {
		if (bin->value.bytes)
			return true;
	}
	return false;
}

static void write_events(struct kp_wire_writer *writer, const struct kp_profile *profile)
{
	for (size_t i = 0; i < profile->event_count; i++) {
		const struct kp_profile_event *event = &profile->events[i];
		const char *hits = profile->event_count == 1
					   ? "samples"
					   : kp_internf(writer->pool, "%s_samples", event->name);
		Kprof__Event message = KPROF__EVENT__INIT;
		kp_wire_writer_fill(writer, kp_event_members, event, &message.base);
		message.is_clock = kp_measures_time(event);
		message.kind = event->kind + 1;
		kp_write_message(writer, "event", &message.base);
		write_value_type(writer, "sample_type", hits, "count");
		write_value_type(writer, "sample_type", event->name, unit_of(event));
	}
	if (has_bytes(profile))
		write_value_type(writer, "sample_type", "alloc_space", "bytes");

	const struct kp_profile_event *first = profile->events;
	write_value_type(writer, "period_type", first->name, unit_of(first));
	kp_write_number(writer, "period",
			kp_measures_time(first) && first->rate.frequency
				? KP_SECOND / first->rate.frequency
				: first->rate.period);
	kp_write_number(writer, "default_sample_type", kp_wire_writer_text(writer, first->name));
	kp_write_number(writer, "time_nanos", profile->run.started);
	kp_write_number(writer, "duration_nanos", profile->run.duration);
}

static void write_modules(struct kp_wire_writer *writer, const struct kp_catalog *catalog)
{
	KP_EACH(module, &catalog->modules) {
		Kprof__Mapping message = KPROF__MAPPING__INIT;
		kp_wire_writer_fill(writer, kp_module_members, module, &message.base);
		message.id = (uint64_t)(module - catalog->modules.items) + 1;
		message.memory_limit = UINT64_MAX;
		message.filename = *module->path ? message.path : message.name;
		message.build_id =
			kp_wire_writer_text(writer, kp_build_id_format(&module->build_id).hex);
		/* Otherwise pprof would symbolize from whatever file has that path now. */
		message.has_functions = true;
		kp_write_message(writer, "mapping", &message.base);
	}
}

static const struct kp_line *outermost(const kp_lines *lines, uint32_t id)
{
	const struct kp_line *line = kp_lines_at(lines, id);
	while (line && line->caller != KP_NO_LINE)
		line = kp_lines_at(lines, line->caller);
	return line;
}

static void write_function(struct kp_wire_writer *writer, const struct kp_function *function,
			   size_t id, const char *file)
{
	Kprof__Function message = KPROF__FUNCTION__INIT;
	kp_wire_writer_fill(writer, kp_function_members, function, &message.base);
	message.id = id;
	message.filename = kp_wire_writer_text(writer, file);
	message.origin = kp_function_origin(function)->number;
	message.size = function->end - function->start;

	KP_AUTO_VEC numbers names = { 0 };
	for (uint32_t i = 0; function->aliases && i < function->aliases->count; i++) {
		const char *name = function->aliases->names[i];
		writer->out_of_memory |= !kp_vec_push(&names, kp_wire_writer_text(writer, name));
	}
	message.alias = names.items;
	message.n_alias = names.count;
	message.distinct_aliases = kp_aliases_distinct(function->aliases);
	writer->entries += names.count;
	kp_write_message(writer, "function", &message.base);
}

/* pprof keeps the file name in the function, and needs a function for inlined code too. */
static void write_functions(struct kp_wire_writer *writer, const struct kp_profile *profile)
{
	KP_AUTO_FREE const char **files = calloc(profile->functions.count + 1, sizeof *files);
	writer->out_of_memory |= !files;
	if (!files)
		return;
	KP_EACH(site, &profile->sites) {
		if (site->function != KP_NONE && site->line != KP_NO_LINE)
			files[site->function] = outermost(&profile->lines, site->line)->file;
	}
	for (size_t i = 0; i < profile->functions.count; i++)
		write_function(writer, &profile->functions.items[i], i + 1, files[i]);
	for (size_t i = 0; i < profile->lines.count; i++) {
		const struct kp_line *line = &profile->lines.items[i];
		Kprof__Function message = KPROF__FUNCTION__INIT;
		message.id = profile->functions.count + i + 1;
		message.name = kp_wire_writer_text(writer, line->inlined);
		message.filename = kp_wire_writer_text(writer, line->file);
		if (line->inlined)
			kp_write_message(writer, "function", &message.base);
	}
}

static void write_site(struct kp_wire_writer *writer, const struct kp_profile *profile,
		       size_t index)
{
	const struct kp_site *site = &profile->sites.items[index];
	Kprof__Line lines[MAX_INLINED];
	Kprof__Line *pointers[MAX_INLINED];
	Kprof__Location message = KPROF__LOCATION__INIT;
	kp_wire_writer_fill(writer, kp_site_members, site, &message.base);
	message.id = index + 1;
	message.line = pointers;

	for (uint32_t id = site->line; message.function && message.n_line < MAX_INLINED;) {
		const struct kp_line *line = kp_lines_at(&profile->lines, id);
		Kprof__Line *entry = pointers[message.n_line] = &lines[message.n_line];
		bool inlined = line && line->inlined;
		kprof__line__init(entry);
		entry->function_id = inlined ? profile->functions.count + id : message.function;
		entry->line = line ? line->number : 0;
		message.n_line++;
		if (!inlined)
			break;
		id = line->caller;
	}
	kp_write_message(writer, "location", &message.base);
}

static void write_excerpt(struct kp_wire_writer *writer, const struct kp_excerpt *excerpt)
{
	size_t labels = excerpt->labels.count;
	size_t marks = excerpt->marks.count;
	KP_AUTO_FREE uint64_t *all = calloc(2 * (labels + marks) + 1, sizeof *all);
	if (!all) {
		writer->out_of_memory = true;
		return;
	}
	Kprof__Excerpt message = KPROF__EXCERPT__INIT;
	kp_wire_writer_fill(writer, kp_excerpt_members, excerpt, &message.base);
	message.code = (ProtobufCBinaryData){ excerpt->bytes.count, excerpt->bytes.items };
	message.n_label_step = message.n_label_name = labels;
	message.n_mark_step = message.n_mark_line = marks;
	message.label_step = all;
	message.label_name = message.label_step + labels;
	message.mark_step = message.label_name + labels;
	message.mark_line = message.mark_step + marks;
	for (size_t i = 0; i < labels; i++) {
		const struct kp_operand_label *label = &excerpt->labels.items[i];
		message.label_step[i] = label->address - (i ? label[-1].address : excerpt->start);
		message.label_name[i] = kp_wire_writer_text(writer, label->name);
	}
	for (size_t i = 0; i < marks; i++) {
		const struct kp_line_mark *mark = &excerpt->marks.items[i];
		message.mark_step[i] = mark->address - (i ? mark[-1].address : excerpt->start);
		message.mark_line[i] = mark->line;
	}
	writer->entries += labels + marks;
	kp_wire_writer_count_text(writer, excerpt->bytes.count);
	kp_write_message(writer, "excerpt", &message.base);
}

static const char *comm_of(const kp_task_list *tasks, uint32_t index)
{
	return index == KP_NONE ? NULL : tasks->items[index].name;
}

static void write_bin(struct kp_wire_writer *writer, const struct kp_profile *profile,
		      const struct kp_bin *bin, bool with_bytes, numbers *stack)
{
	const char *const texts[LABEL_COUNT][2] = {
		{ "process", comm_of(&profile->catalog.processes, bin->key.process) },
		{ "thread", comm_of(&profile->catalog.threads, bin->key.thread) },
		{ "context", kp_context_name(bin->key.context) },
		{ "host", kp_bin_run(profile, bin)->host },
	};
	Kprof__Label labels[LABEL_COUNT];
	Kprof__Label *pointers[LABEL_COUNT];
	Kprof__Sample message = KPROF__SAMPLE__INIT;
	kp_wire_writer_fill(writer, kp_key_members, &bin->key, &message.base);
	message.label = pointers;
	for (size_t i = 0; i < LABEL_COUNT; i++) {
		kprof__label__init(&labels[i]);
		labels[i].key = kp_wire_writer_text(writer, texts[i][0]);
		labels[i].str = kp_wire_writer_text(writer, texts[i][1]);
		if (labels[i].str)
			pointers[message.n_label++] = &labels[i];
	}

	uint64_t values[2 * KP_MAX_EVENTS + 1] = { 0 };
	values[(size_t)2 * bin->key.event] = bin->value.hits;
	values[(size_t)2 * bin->key.event + 1] = bin->value.weight;
	values[2 * profile->event_count] = bin->value.bytes;
	message.value = values;
	message.n_value = 2 * profile->event_count + with_bytes;

	struct kp_bin frame = *bin;
	stack->count = 0;
	do
		writer->out_of_memory |= !kp_vec_push(stack, (uint64_t)frame.key.site + 1);
	while (kp_bin_to_caller(profile, &frame));
	message.location_id = stack->items;
	message.n_location_id = stack->count;
	/* Other readers skip idle_sample, so their totals match kprof's default report. */
	kp_write_message(writer, bin->key.context == KP_CONTEXT_IDLE ? "idle_sample" : "sample",
			 &message.base);
}

static int by_key(const void *first, const void *second)
{
	const struct kp_bin_key *a = first;
	const struct kp_bin_key *b = second;
	const uint64_t keys[][2] = {
		{ a->event, b->event },     { a->run, b->run },         { a->process, b->process },
		{ a->thread, b->thread },   { a->context, b->context }, { a->cpu, b->cpu },
		{ a->callers, b->callers }, { a->site, b->site },
	};
	for (size_t i = 0; i < KP_COUNT(keys); i++) {
		if (keys[i][0] != keys[i][1])
			return KP_COMPARE(keys[i][0], keys[i][1]);
	}
	return 0;
}

int kp_profile_save(struct kp_profile *profile, int fd, struct kp_error *err)
{
	KP_AUTO(kp_wire_writer_deinit) struct kp_wire_writer writer;
	if (kp_wire_writer_init(&writer, fd, err))
		return -1;
	write_plain_parts(&writer, profile, false);
	write_events(&writer, profile);
	write_modules(&writer, &profile->catalog);
	write_functions(&writer, profile);
	for (size_t i = 0; i < profile->sites.count; i++)
		write_site(&writer, profile, i);
	write_plain_parts(&writer, profile, true);
	KP_EACH(excerpt, &profile->excerpts)
		write_excerpt(&writer, excerpt);

	KP_AUTO_VEC numbers stack = { 0 };
	bool with_bytes = has_bytes(profile);
	writer.entries += profile->frames.count;
	kp_vec_sort(&profile->bins, by_key);
	KP_EACH(bin, &profile->bins)
		write_bin(&writer, profile, bin, with_bytes, &stack);
	return kp_wire_writer_finish(&writer, err);
}
