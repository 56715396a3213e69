#include "profile/pprof/load_fields.h"

#include "base/macros.h"
#include "base/text.h"

/* The functions here give false if the field is unsound, or with errno ENOMEM if memory ran out. */

struct kp_field_loader kp_field_loader_make(struct kp_profile *profile)
{
	return (struct kp_field_loader){
		.profile = profile,
		.stacks.frames =
			kp_dense_map_make(sizeof(struct kp_frame), sizeof(struct kp_frame)),
	};
}

void kp_field_loader_deinit(struct kp_field_loader *builder)
{
	kp_vec_deinit(&builder->strings);
	kp_vec_deinit(&builder->depths);
	kp_stacks_deinit(&builder->stacks);
}

static const char *text_at(const struct kp_field_loader *builder, uint64_t index)
{
	return index < builder->strings.count ? builder->strings.items[index] : NULL;
}

static bool add_string(struct kp_field_loader *builder, struct kp_cursor bytes)
{
	KP_AUTO_FREE char *copy = strndup(bytes.left ? (const char *)bytes.at : "", bytes.left);
	const char *pooled =
		copy ? kp_intern(builder->profile->catalog.strings, kp_cap_length(copy)) : NULL;
	builder->text += bytes.left;
	return pooled && kp_vec_push(&builder->strings, pooled);
}

static bool store_number(void *place, size_t size, uint64_t number)
{
	if (size == sizeof(uint8_t))
		*(uint8_t *)place = (uint8_t)number;
	else if (size == sizeof(uint16_t))
		*(uint16_t *)place = (uint16_t)number;
	else if (size == sizeof(uint32_t))
		*(uint32_t *)place = (uint32_t)number;
	else
		*(uint64_t *)place = number;
	return size == sizeof number || number >> 8 * size == 0;
}

static bool store_text(struct kp_field_loader *builder, const struct kp_member *member, void *place,
		       const char *text)
{
	if (member->kind == KP_MEMBER_CHARACTERS)
		return snprintf(place, member->size, "%s", text) >= 0;
	if (member->kind == KP_MEMBER_OWNED_TEXT) {
		builder->text += strlen(text);
		return (*(char **)place = strdup(text));
	}
	*(const char **)place = *text || member->kind == KP_MEMBER_TEXT ? text : NULL;
	return true;
}

static bool store(struct kp_field_loader *builder, const struct kp_member *member,
		  const void *field, void *place)
{
	if (member->kind == KP_MEMBER_SHARE) {
		*(double *)place = *(const double *)field;
		return *(double *)place >= 0 && *(double *)place <= 1;
	}
	uint64_t value = *(const uint64_t *)field;
	if (member->kind == KP_MEMBER_NUMBER)
		return (!member->bound || value < member->bound) &&
		       store_number(place, member->size, value);
	if (member->kind < KP_MEMBER_INDEX)
		return text_at(builder, value) &&
		       store_text(builder, member, place, text_at(builder, value));

	size_t count = *(const size_t *)((const char *)builder->profile + member->bound);
	return value < count + (member->kind != KP_MEMBER_INDEX) &&
	       store_number(place, member->size,
			    (uint32_t)(value - (member->kind == KP_MEMBER_OPTIONAL_INDEX)));
}

static bool fill(struct kp_field_loader *builder, const struct kp_member *members,
		 const ProtobufCMessage *message, void *object)
{
	for (const struct kp_member *member = members; member->size; member++) {
		if (!store(builder, member, (const char *)message + member->field,
			   (char *)object + member->offset))
			return false;
	}
	return true;
}

static bool add_plain(struct kp_field_loader *builder, const struct kp_part *part,
		      const ProtobufCMessage *message)
{
	char *place = (char *)builder->profile + part->list;
	if (!part->item_size)
		return fill(builder, part->members, message, place);

	KP_VEC(char) list;
	memcpy(&list, place, sizeof list);
	if (list.count == list.capacity &&
	    !kp_vec_grow(&list.items, &list.capacity, list.count, 1, part->item_size))
		return false;
	memcpy(place, &list, sizeof list);
	void *item = memset(list.items + list.count * part->item_size, 0, part->item_size);
	if (!fill(builder, part->members, message, item))
		return false;
	list.count++;
	memcpy(place, &list, sizeof list);
	return true;
}

static bool add_event(struct kp_field_loader *builder, const void *message)
{
	struct kp_profile *profile = builder->profile;
	const Kprof__Event *saved = message;
	if (profile->event_count == KP_MAX_EVENTS || saved->kind > KP_EVENT_KIND_COUNT ||
	    saved->is_clock > 1)
		return false;
	struct kp_profile_event *event = &profile->events[profile->event_count++];
	if (!fill(builder, kp_event_members, message, event))
		return false;
	/* The first release did not save the kind. */
	event->kind = saved->kind       ? (enum kp_event_kind)(saved->kind - 1)
		      : saved->is_clock ? KP_EVENT_CPU_TIME
					: kp_probe_kind_of(event->name);
	return true;
}

static bool add_module(struct kp_field_loader *builder, const void *message)
{
	const char *build_id = text_at(builder, ((const Kprof__Mapping *)message)->build_id);
	struct kp_module module = { 0 };
	return build_id && kp_build_id_parse(build_id, &module.build_id) &&
	       fill(builder, kp_module_members, message, &module) &&
	       kp_vec_push(&builder->profile->catalog.modules, module);
}

static bool add_function(struct kp_field_loader *builder, const void *message)
{
	const Kprof__Function *saved = message;
	struct kp_function function = { .end = saved->start + saved->size };
	return !saved->origin ||
	       (kp_function_set_origin(&function, saved->origin) && function.end > saved->start &&
		fill(builder, kp_function_members, message, &function) &&
		kp_vec_push(&builder->profile->functions, function));
}

static bool add_site(struct kp_field_loader *builder, const void *message)
{
	struct kp_site site = { 0 };
	if (!fill(builder, kp_site_members, message, &site))
		return false;
	const struct kp_function *function =
		site.function == KP_NONE ? NULL : &builder->profile->functions.items[site.function];
	return (!function || (site.module != KP_NONE && site.address >= function->start &&
			      site.address < function->end)) &&
	       kp_vec_push(&builder->profile->sites, site);
}

static bool add_clue(struct kp_field_loader *builder, const void *message)
{
	struct kp_clue clue = { 0 };
	return fill(builder, kp_clue_members, message, &clue) &&
	       kp_vec_push(&builder->profile->clues, clue);
}

static bool add_excerpt(struct kp_field_loader *builder, const void *message)
{
	const Kprof__Excerpt *saved = message;
	kp_excerpts *excerpts = &builder->profile->excerpts;
	if (saved->n_label_step != saved->n_label_name ||
	    saved->n_mark_step != saved->n_mark_line ||
	    saved->start + saved->code.len <= saved->start ||
	    !kp_vec_push(excerpts, (struct kp_excerpt){ 0 }))
		return false;
	struct kp_excerpt *excerpt = kp_vec_last(excerpts);
	if (!fill(builder, kp_excerpt_members, message, excerpt) ||
	    !kp_vec_reserve(&excerpt->bytes, saved->code.len))
		return false;
	memcpy(excerpt->bytes.items, saved->code.data, saved->code.len);
	excerpt->bytes.count = saved->code.len;
	builder->text += saved->code.len;
	builder->entries += saved->n_label_step + saved->n_mark_step;

	bool ok = true;
	struct kp_operand_label label = { excerpt->start, NULL };
	for (size_t i = 0; ok && i < saved->n_label_step; i++) {
		label.address += saved->label_step[i];
		label.name = text_at(builder, saved->label_name[i]);
		ok = label.name && kp_vec_push(&excerpt->labels, label);
	}
	struct kp_line_mark mark = { excerpt->start, KP_NO_LINE };
	for (size_t i = 0; ok && i < saved->n_mark_step; i++) {
		mark.address += saved->mark_step[i];
		mark.line = (uint32_t)saved->mark_line[i];
		ok = saved->mark_line[i] <= builder->profile->lines.count &&
		     kp_vec_push(&excerpt->marks, mark);
	}
	return ok;
}

static bool add_bin(struct kp_field_loader *builder, const void *message)
{
	const Kprof__Sample *saved = message;
	struct kp_profile *profile = builder->profile;
	size_t values = 2 * profile->event_count;
	struct kp_bin bin = { .key.callers = KP_NONE };
	if (!fill(builder, kp_key_members, message, &bin.key) || saved->n_value < values ||
	    !saved->n_location_id || bin.key.run >= KP_MAX(profile->parts.count, (size_t)1))
		return false;
	builder->too_deep |= saved->n_location_id > KP_MAX_STACK_DEPTH;
	bin.value = (struct kp_sample_value){ saved->value[2 * saved->event],
					      saved->value[2 * saved->event + 1],
					      saved->n_value > values ? saved->value[values] : 0 };
	for (size_t i = saved->n_location_id; i--;) {
		bin.key.site = (uint32_t)saved->location_id[i] - 1;
		if (saved->location_id[i] - 1 >= profile->sites.count ||
		    (i && !kp_stacks_add_frame(&builder->stacks,
					       (struct kp_frame){ bin.key.site, bin.key.callers },
					       &bin.key.callers)))
			return false;
	}
	return kp_vec_push(&profile->bins, bin);
}

static const struct {
	const char *field;
	bool (*add)(struct kp_field_loader *builder, const void *message);
} other_parts[] = {
	{ "sample", add_bin },      { "location", add_site },   { "function", add_function },
	{ "idle_sample", add_bin }, { "excerpt", add_excerpt }, { "mapping", add_module },
	{ "clue", add_clue },       { "event", add_event },
};

static bool add_message(struct kp_field_loader *builder, const char *field,
			const ProtobufCMessage *message)
{
	for (size_t i = 0; i < KP_COUNT(other_parts); i++) {
		if (strcmp(other_parts[i].field, field) == 0)
			return other_parts[i].add(builder, message);
	}
	for (const struct kp_part *part = kp_plain_parts; part->field; part++) {
		if (strcmp(part->field, field) == 0)
			return add_plain(builder, part, message);
	}
	return true;
}

static bool add_field(struct kp_field_loader *builder, const ProtobufCFieldDescriptor *known,
		      const struct kp_wire_field *field)
{
	if (known->type == PROTOBUF_C_TYPE_UINT64) {
		builder->ended |= strcmp(known->name, "end") == 0;
		return field->type == KP_WIRE_NUMBER;
	}
	if (field->type != KP_WIRE_BYTES)
		return false;
	if (known->type == PROTOBUF_C_TYPE_BYTES)
		return add_string(builder, field->bytes);

	ProtobufCMessage *message = protobuf_c_message_unpack(known->descriptor, NULL,
							      field->bytes.left, field->bytes.at);
	bool ok = message && add_message(builder, known->name, message);
	protobuf_c_message_free_unpacked(message, NULL);
	return ok;
}

/* If a line has just been added, finds how deeply it is inlined. */
static bool measure_line(struct kp_field_loader *builder)
{
	const kp_lines *lines = &builder->profile->lines;
	if (builder->depths.count == lines->count)
		return true;
	uint32_t caller = kp_vec_last(lines)->caller;
	uint32_t depth = caller == KP_NO_LINE ? 0 : builder->depths.items[caller - 1] + 1;
	builder->too_deep |= depth > KP_MAX_INLINE_DEPTH;
	return kp_vec_push(&builder->depths, depth);
}

enum kp_read_result kp_field_loader_add(struct kp_field_loader *builder,
					const struct kp_wire_field *field)
{
	const ProtobufCFieldDescriptor *known =
		field->id > INT32_MAX
			? NULL
			: protobuf_c_message_descriptor_get_field(&kprof__profile__descriptor,
								  (unsigned int)field->id);
	errno = 0;
	if (known && !(add_field(builder, known, field) && measure_line(builder)))
		return errno == ENOMEM ? KP_READ_ERROR : KP_READ_DAMAGE;
	return ++builder->entries + builder->stacks.frames.count > KP_MAX_ENTRIES ||
			       builder->too_deep || builder->text > KP_MAX_TEXT
		       ? KP_READ_TOO_MUCH
		       : KP_READ_FIELD;
}

/* The first release saved the target only in words. */
static void infer_target_type(struct kp_run *run)
{
	static const char *const first_words[] = {
		[KP_TARGET_SYSTEM] = "whole system", [KP_TARGET_COMMAND] = "command ",
		[KP_TARGET_PIDS] = "pid ",           [KP_TARGET_NAMES] = "processes named ",
		[KP_TARGET_CGROUP] = "cgroup ",
	};
	for (size_t type = KP_TARGET_SYSTEM; type < KP_COUNT(first_words); type++) {
		if (!run->target_type && kp_starts_with(run->target, first_words[type]))
			run->target_type = (enum kp_target_type)type;
	}
}

bool kp_field_loader_finish(struct kp_field_loader *builder)
{
	struct kp_profile *profile = builder->profile;
	kp_sites none;
	kp_stacks_take(&builder->stacks, &none, &profile->frames);
	profile->warnings.count = KP_MIN(profile->warnings.count, (size_t)KP_MAX_WARNINGS);
	KP_EACH(line, &profile->lines) {
		if (!line->inlined != (line->caller == KP_NO_LINE))
			return false;
	}
	if (!profile->run.host || !profile->event_count)
		return false;
	infer_target_type(&profile->run);
	KP_EACH(part, &profile->parts)
		infer_target_type(part);
	/* The first release did not save the name of the sampler. */
	if (!profile->coverage.sampler)
		profile->coverage.sampler = profile->coverage.traced ? "ptrace" : "perf";
	return true;
}
